"""Where nats-py, and so FastStream, turns bytes into messages and back. Importing this registers the substitutes."""

import sys
from typing import Any

from nats.aio.msg import Msg
from nats.protocol import command

from ..debugging.positions import on_the_stack
from ..network.transport import BrokerTransport, CausedBytes
from ..processes.turn_state import SUBSTITUTES, TurnState, substitute
from ..processes.virtual_process import VirtualProcess
from .work import WORK, Work, running_task

_DELIVERY = "_simmatrix_delivery"


def delivery_of(item: object) -> int | None:
    return vars(item).get(_DELIVERY) if isinstance(item, Msg) else None


@substitute(Msg, "__init__")
def _receive(
    state: TurnState, process: VirtualProcess, original: Any, message: Msg, *args: Any, **options: Any
) -> None:
    original(message, *args, **options)
    writer = getattr(getattr(message._client, "_transport", None), "_io_writer", None)
    if isinstance(transport := getattr(writer, "transport", None), BrokerTransport):
        vars(message)[_DELIVERY] = transport.claim(str(message._sid), message.subject, vars(message)["data"])


def _read_data(message: Msg) -> Any:
    """Code that no queue has given any work takes on the message that it reads, however it came by it."""
    if WORK.get().queue is None and (delivery := delivery_of(message)) is not None and running_task():
        WORK.set(Work(delivery))
    return vars(message)["data"]


def _write_data(message: Msg, data: bytes) -> None:
    vars(message)["data"] = data


SUBSTITUTES.append((Msg, "data", property(_read_data, _write_data)))


def _send(state: TurnState, process: VirtualProcess, original: Any, *parts: Any) -> CausedBytes:
    """The client buffers what this returns, so the cause stays with it until it is written."""
    data = CausedBytes(original(*parts))
    data.handling = WORK.get().delivery
    if process.case.chain.takes_steps:
        data.position = on_the_stack(sys._getframe(1), state.modules)
    return data


substitute(command, "pub_cmd")(_send)
substitute(command, "hpub_cmd")(_send)
