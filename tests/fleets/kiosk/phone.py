"""A client of the kiosk's door: it posts its standard input to the port that it is given, and prints its arguments."""

import json
import sys
import urllib.request

print(json.dumps({"arguments": sys.argv[2:]}))
urllib.request.urlopen(f"http://127.0.0.1:{sys.argv[1]}/orders", sys.stdin.buffer.read()).close()
