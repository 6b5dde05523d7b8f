"""An agent that insists on TLS, in the way that WAY names. For each order it calls the bank, and reports the answer."""

import asyncio
import json
import os
import socket
import ssl
import urllib.request
from urllib.parse import urlsplit

import nats

WAY, BUS = os.environ["WAY"], os.environ["BUS"]
LONG = json.dumps("x" * 300_000).encode()


def context():
    if WAY == "pinned":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    strict = ssl.create_default_context(cafile=os.environ.get("CA"))
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    return strict


def greeting():
    """As a client that has no event loop would read it, before the handshake; and the answer to a ping after it."""
    url = urlsplit(BUS)
    with socket.create_connection((url.hostname, url.port), timeout=20) as plain:
        with plain.makefile("rb") as lines:
            info = json.loads(lines.readline().removeprefix(b"INFO"))
        with context().wrap_socket(plain, server_hostname=url.hostname) as secure, secure.makefile("rb") as lines:
            secure.sendall(b'CONNECT {"verbose":false}\r\nPING\r\n')
            return info["tls_available"], lines.readline()


def charge(url):
    direct = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context())
    )
    with direct.open(f"{url}/charges", LONG, timeout=20) as answer:
        return answer.read()


async def charge_with_aiohttp(url):
    import aiohttp

    async with aiohttp.ClientSession() as session, session.post(f"{url}/charges", data=LONG) as answer:
        return await answer.read()


async def main():
    if WAY == "context":
        assert await asyncio.to_thread(greeting) == (True, b"PONG\r\n")
    options = {"tls": context(), "tls_handshake_first": WAY == "first"} if WAY not in ("plain", "scheme") else {}
    url = BUS.replace("nats:", "tls:") if WAY == "scheme" else BUS
    bus = await nats.connect(url, allow_reconnect=False, **options)
    orders = await bus.subscribe("orders")
    async for order in orders.messages:
        bank = os.environ["BANK"]
        answer = await (charge_with_aiohttp(bank) if "AIOHTTP" in os.environ else asyncio.to_thread(charge, bank))
        report = {"order": order.data.decode(), "answer": len(answer), "trusts": os.environ.get("SSL_CERT_FILE")}
        await bus.publish(f"charged.{WAY}", json.dumps(report).encode())
