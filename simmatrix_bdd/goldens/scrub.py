"""Takes out of a JSON value what differs from run to run and from backend to backend.

Ids are not removed but marked, so that `order` can number them and a broken reference still shows.
"""

import json
import re
import tempfile
from collections.abc import Collection
from typing import Any

from ..bus.nats.protocol import words
from ..checks.normaliser import DAY, TIME, Normaliser, as_seconds, blanked, marked
from ..fleet.simfleet import SimFleet
from ..masking import name_secrets

_ADDRESS = r"(?<![\w.])(?:\d{1,3}(?:\.\d{1,3}){3}|localhost|\[::1?\]):\d{1,5}\b"
_LARGEST_TIME = 1e20
_PORT_KEY = re.compile(r"(?:.*_)?(?:port|PORT)|.+Port")


def _whole(text: str) -> str:
    return rf"(?<![\w.-]){re.escape(text)}(?![\w-])"


def _place(text: str) -> str:
    """Each instance has a database's URL with the address of its own relay."""
    if found := re.fullmatch(r"postgresql://[^/]*(/\w+)(\?.*)?", text):
        return rf"postgresql://[^/\s]*{found[1]}\b(?:\?[^\s\"']*)?"
    return _whole(text)


def masked(value: Any) -> str:
    """A scrubbed value as text in which all ids look alike."""
    return blanked(json.dumps(value, ensure_ascii=False))


class Scrubber:
    def __init__(self, fleet: SimFleet, ignored_keys: Collection[str], *, keep_secrets: bool = False) -> None:
        contract, addresses = fleet.contract, fleet.world.addresses
        self._ignored = ignored_keys
        self._without_secrets = str if keep_secrets else name_secrets
        self._seqs = fleet.deployment.identities.seqs
        self._now = fleet.world.wall_clock().timestamp()
        places = [
            (addresses.db_url, "<db_url>"),
            *((db.get("url"), f"<db.{name}.url>") for name, db in addresses.db.items()),
            *((db["name"], f"<db.{name}.name>") for name, db in addresses.db.items() if "user" in db),
            (addresses.case_dir, "<case_dir>"),
            (contract.docker and contract.docker.data_dir, "<case_dir>"),
            (str(contract.folder), "<contract_dir>"),
        ]
        temporary = "|".join(re.escape(folder) for folder in sorted({tempfile.gettempdir(), "/tmp"}))
        self._places = [(re.compile(_place(str(place))), name) for place, name in places if place]
        rules = [
            (rf"(?<![\w.>-])(?:{temporary})/[\w./-]*[\w-]", "<temporary>"),
            (r"nats://[^\s\"'/,]*\w", "<nats_url>"),
            (_ADDRESS, "<address>"),
            (words.INBOX_IN_TEXT, "<inbox>"),
            (TIME, "<time>"),
            # Which member of a queue group gets a message is chance.
            *(
                (_whole(instance), f"<{name} instance>")
                for name, agent in fleet.history.flow.agents.items()
                if agent.queue
                for instance in fleet.deployment.state.instances[name]
            ),
        ]
        self._rules = [(re.compile(pattern), name) for pattern, name in rules]

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return dict(sorted(((self._key(k), self._field(k, v)) for k, v in value.items()), key=masked))
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, str):
            return self._text(value)
        is_number = isinstance(value, int | float) and abs(value) < _LARGEST_TIME
        return (is_number and self._number(value)) or value

    def _key(self, key: str) -> str:
        """Only ids, which stay distinct: two times that both became <time> would lose one entry."""
        return Normaliser(marked)(self._without_secrets(key))

    def _field(self, key: str, value: Any) -> Any:
        if key in self._ignored:
            return "<ignored>"
        return "<port>" if _PORT_KEY.fullmatch(key) and str(value).isdecimal() else self(value)

    def _text(self, text: str) -> str:
        for pattern, name in self._places:
            text = pattern.sub(name, text)
        text = self._without_secrets(text)
        for pattern, name in self._rules:
            text = pattern.sub(name, text)
        return Normaliser(marked, of_number=self._number)(text)

    def _number(self, number: float) -> str | None:
        if self._seqs.start <= number < self._seqs.stop and number == int(number):
            return marked(int(number))
        if any(abs(seconds - self._now) < DAY for seconds in as_seconds(number)):
            return "<time>"
        return None
