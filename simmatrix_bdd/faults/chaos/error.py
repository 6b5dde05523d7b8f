"""An error message in place of an input."""

import json

from ...contract import Contract
from ...scenario.phrase import Phrase
from ..messages import InjectedFault


class Error(InjectedFault):
    """On each of its inputs: `{"error": text}`, as a failing upstream service would send it."""

    kind, phrase = "error", Phrase('{agent:Name} receives the error "{text:Text}"')

    @classmethod
    def usual_detail(cls, contract: Contract) -> str:
        return "service unavailable"

    def payloads(self, contract: Contract) -> list[bytes]:
        return [json.dumps({"error": self.detail}).encode()]
