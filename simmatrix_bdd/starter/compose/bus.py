"""What the contract has to say of the broker, whose own command and configuration a run does not use."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from .service import Service, is_for_a_host

_USUAL_PORT = "4222"
_MOST_BROKERS = 5
_JETSTREAM = re.compile(
    r"(?<!\S)--?(js|jetstream)(=true)?(?![\w=])"
    r"|^\s*jetstream\b(?!\s*[:=]?\s*\"?(disabled?|false|off))"
    r"|JETSTREAM=(yes|true)",
    re.MULTILINE,
)
_CA_VARIABLE = re.compile(r"NATS\w*_(ROOT_?)?CA(_?(FILE|CERT|PATH))*")


def bus_keys(brokers: list[Service]) -> dict[str, Any]:
    broker, keys = brokers[0], dict[str, Any]()
    configuration = _configuration(broker)
    variables = [f"{name}={value}" for name, value in broker.env.items()]
    settings = "\n".join([broker.command, configuration, *variables])
    is_unknown = not configuration and (broker.is_built or re.search(r"(?<!\S)--?(c|config)\b", broker.command))
    if _JETSTREAM.search(settings) or is_unknown:  # a fleet that has no use for it loses nothing
        keys["jetstream"] = True
        if len(brokers) > 1:
            keys["brokers"] = min(len(brokers), _MOST_BROKERS)
    if size := re.search(r"\bmax_payload\b[\s:=\"]+(\d+(?:[KM]B)?)", settings, re.IGNORECASE):
        keys["max_payload"] = int(size[1]) if size[1].isdigit() else size[1].upper()
    port = re.search(r"(?:(?<!\S)--?(?:p|port)[ =]|^port\b[ :=]+|^listen\b.*:)(\d+)", settings, re.MULTILINE)
    if port and port[1] != _USUAL_PORT:
        keys["address"] = f"{broker.name}:{port[1]}"
    return keys


def _configuration(broker: Service) -> str:
    """The text of the files that it is given, without comments."""
    sources = [Path(mount["source"]) for mount in broker.keys.get("volumes", []) if mount["type"] == "bind"]
    configs = [broker.model["configs"][used["source"]] for used in broker.keys.get("configs", [])]
    files = [file for source in sources for file in (sorted(source.glob("*.conf")) if source.is_dir() else [source])]
    texts = [config.get("content", "") for config in configs]
    for file in [*files, *(Path(config["file"]) for config in configs if "file" in config)]:
        with suppress(OSError):
            texts.append(file.read_text("utf-8", "replace") if file.is_file() else "")
    return re.sub(r"(?m)(^|\s)(#|//).*", "", "\n".join(texts)).strip()


def bus_variables(agent: Service, brokers: list[Service]) -> dict[str, str]:
    """In a run, only the first broker's names lead to the case's. Any other address might be somebody's live broker."""
    found = {}
    for name, value in agent.env.items():
        is_url = bool(re.match(r"nats://", value) or (value.startswith("tls://") and "NATS" in name.upper()))
        is_address = is_for_a_host(name) and bool(re.fullmatch(r"[\w.-]+(:\d+)?(,[\w.:-]+)*", value))
        is_for_nats = any(broker.is_named_in(value) for broker in brokers) or _is_nats_host(name)
        leads_there = bool(brokers) and all(map(brokers[0].is_named_in, value.split(",")))
        if _CA_VARIABLE.fullmatch(name.upper()):
            found[name] = "{{ ca_file }}"
        elif is_url and not leads_there:
            found[name] = "{{ nats_url }}"
        elif is_address and is_for_nats and brokers and not leads_there:
            found[name] = f"{brokers[0].name}:{_USUAL_PORT}" if ":" in value else brokers[0].name
    return found


def _is_nats_host(variable: str) -> bool:
    return bool(re.search(r"NATS_+(HOST(NAME)?|ADDR(ESS)?|SERVERS?|URLS?)$", variable.upper()))
