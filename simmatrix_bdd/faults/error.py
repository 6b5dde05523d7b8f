"""On each of its inputs: `{"error": text}`, as a failing upstream service would send it."""

import json

from ..contract import Contract
from ..scenario.phrase import Phrase
from .base import InjectedFault


class Error(InjectedFault):
    phrase = Phrase('{agent:Name} receives the error "{text:Text}"')

    @classmethod
    def usual_detail(cls, contract: Contract) -> str:
        return "service unavailable"

    def payloads(self) -> list[bytes]:
        return [json.dumps({"error": self.detail}).encode()]


FAULT = Error
