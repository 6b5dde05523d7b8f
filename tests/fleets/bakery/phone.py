"""Passes an order from its standard input to the counter."""

import sys
import urllib.request

url, headers = f"http://127.0.0.1:{sys.argv[1]}/orders", {"Authorization": "Bearer crumbs"}
urllib.request.urlopen(urllib.request.Request(url, sys.stdin.buffer.read(), headers)).close()
