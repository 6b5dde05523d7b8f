-- Stands in for `redis` in a script, so that its commands follow a virtual clock. Its lines are joined into one.
-- The server is given each deadline FAR milliseconds too late, so that it never reaches one by itself.
(function(real, micros, FAR)
  local now = math.floor(micros / 1000)
  local function text(number) return string.format('%.0f', number) end
  local function whole(word)
    if type(word) == 'number' then word = string.format('%.17g', word) end
    return type(word) == 'string' and #word < 16 and string.find(word, '^-?%d+$') and tonumber(word)
  end
  local function upper(word) return type(word) == 'string' and string.upper(word) or '' end
  -- For each way to give a time: its unit in milliseconds, and what it is counted from.
  local options = {EX = {1000, now}, PX = {1, now}, EXAT = {1000, 0}, PXAT = {1, 0}}
  local expiring = {EXPIRE = options.EX, PEXPIRE = options.PX, EXPIREAT = options.EXAT, PEXPIREAT = options.PXAT}
  local setting = {SETEX = options.EX, PSETEX = options.PX}
  local asking = {TTL = options.EX, PTTL = options.PX, EXPIRETIME = options.EXAT, PEXPIRETIME = options.PXAT}
  local function deadline(number, way)
    local at = number * way[1] + way[2]
    return at <= now and '1' or text(at + FAR)
  end
  local function shifted(name, words)
    local number = whole(words[3])
    if expiring[name] and number then
      words[1], words[3] = 'PEXPIREAT', deadline(number, expiring[name])
    elseif setting[name] and number and number > 0 and #words == 4 then
      return {'SET', words[2], words[4], 'PXAT', deadline(number, setting[name])}
    elseif name == 'RESTORE' and number and number > 0 then
      local way = options.PX
      for place = 5, #words do if upper(words[place]) == 'ABSTTL' then way = options.PXAT end end
      words[3], words[#words + 1] = deadline(number, way), 'ABSTTL'
    elseif name == 'SET' or name == 'GETEX' then
      for place = name == 'SET' and 4 or 3, #words - 1 do
        local way, given = options[upper(words[place])], whole(words[place + 1])
        if way and given and given > 0 then
          words[place], words[place + 1] = 'PXAT', deadline(given, way)
          break
        end
      end
    end
    return words
  end
  local function through(call)
    return function(...)
      local words = {...}
      local name = upper(words[1])
      if name == 'TIME' and #words == 1 then return {text(math.floor(micros / 1e6)), text(micros % 1e6)} end
      if not asking[name] or #words ~= 2 then return call(unpack(shifted(name, words))) end
      local at, way = call('PEXPIRETIME', words[2]), asking[name]
      if type(at) ~= 'number' or at < 0 then return at end
      return math.floor((at - FAR - way[2]) / way[1] + 0.5)
    end
  end
  return setmetatable({call = through(real.call), pcall = through(real.pcall)}, {__index = real})
end)
