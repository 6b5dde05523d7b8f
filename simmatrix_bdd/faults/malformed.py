"""On each of its inputs: bytes that are not JSON, JSON of wrong shapes, and nearly a megabyte. Or the doc string."""

from ..bus.nats.protocol.wire import MAX_PAYLOAD
from ..scenario.phrase import Phrase
from .base import InjectedFault


class Malformed(InjectedFault):
    phrase = Phrase("{agent:Name} receives a malformed message{:Colon}")
    detail_is_doc_string = True

    def payloads(self) -> list[bytes]:
        if self.detail:
            return [self.detail.encode()]
        size = min(MAX_PAYLOAD - 1024, self.controls.contract.bus.max_payload - 64)  # no broker would pass on more
        oversized = b'{"padding": "%s"}' % (b"x" * size)
        return [b"\xff{not JSON", b'["wrong", "shape"]', b"{}", oversized]


FAULT = Malformed
