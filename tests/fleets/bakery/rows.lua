local rows = {}
for i, key in ipairs(redis.call("KEYS", "*")) do
  rows[i] = cjson.encode({key = key})
end
return rows
