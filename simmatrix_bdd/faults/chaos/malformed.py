"""Poison messages."""

from ...bus.nats.protocol.wire import MAX_PAYLOAD
from ...contract import Contract
from ...scenario.phrase import Phrase
from ..messages import InjectedFault


class Malformed(InjectedFault):
    """On each of its inputs: bytes that are not JSON, JSON of wrong shapes, nearly a megabyte. Or the doc string."""

    kind, phrase = "malformed", Phrase("{agent:Name} receives a malformed message{:Colon}")
    detail_is_doc_string = True

    def payloads(self, contract: Contract) -> list[bytes]:
        if self.detail:
            return [self.detail.encode()]
        size = min(MAX_PAYLOAD - 1024, contract.bus.max_payload - 64)  # no broker would pass on more
        oversized = b'{"padding": "%s"}' % (b"x" * size)
        return [b"\xff{not JSON", b'["wrong", "shape"]', b"{}", oversized]
