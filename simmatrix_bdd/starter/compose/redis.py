"""Finds the variables by which an agent reaches a Redis service, and leads them to each case's own server."""

import re

from .service import Service, is_for_a_host
from .text import Unknown

_URL = re.compile(r"(rediss?|valkeys?)://(.*@)?(?P<host>[^/?:]*)(:\d+)?(?P<number>/\d+)?/?(\?.*)?")
_ADDRESS = re.compile(r"(?P<host>[^/:,]+):\d+")
_HOST_ENDING = re.compile(r"(HOST(NAME)?|SERVER|ADDR(ESS)?)$", re.IGNORECASE)


def redis_variables(agent: Service, server: Service, store: str, *, is_the_only_one: bool) -> dict[str, str | Unknown]:
    """`store` is its placeholder. The name of the only Redis leads to the right server by itself, at the usual port."""
    url, host, port = (f"{{{{ {store}.{member} }}}}" for member in ("url", "host", "port"))
    found: dict[str, str | Unknown] = {}
    for variable, value in agent.env.items():
        if (given := _URL.fullmatch(value)) and given["host"] in server.hosts:
            found[variable] = url + (given["number"] or "")
        elif (given := _ADDRESS.fullmatch(value)) and given["host"] in server.hosts:
            found[variable] = f"{host}:{port}"
        elif value in server.hosts and is_for_a_host(variable):
            for_port = _HOST_ENDING.sub("PORT", variable) if _HOST_ENDING.search(variable) else f"{variable}_PORT"
            hint = f'"{port}", under the name of the variable from which the code takes the port of {server.name}'
            if for_port in agent.env or not is_the_only_one:
                found |= {variable: host, for_port: port if for_port in agent.env else Unknown(hint)}
        elif value not in server.hosts and server.is_named_in(value):
            found[variable] = Unknown(f"the same, with {host} and {port} in place of {server.name} and its port")
    if not found and agent.uses(server) and not is_the_only_one:
        return {"REDIS_URL": Unknown(f'"{url}", under the name of the variable by which the code finds {server.name}')}
    return found
