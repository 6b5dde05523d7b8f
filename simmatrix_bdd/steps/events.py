"""What happens to the fleet."""

from ..contract.keys.signal import signal_name
from ..contract.keys.stubs import StubMode
from ..scenario import phrases
from ..scenario.events import SIGNAL, Cut, Event, Kill, Reconnect, SendSignal, SetStub, Start, Stop, Targeted
from ..scenario.journey import JourneySignal
from .running.declare import happens, has_happened


@happens(phrases.SIGNAL)
def signal() -> Event:
    """It reaches the sources on every host, cut off or not. By HTTP or command, instances take it in turn."""
    return SIGNAL


@happens("the surviving {group:Name} each {:Report} on one signal")
def report(group: str) -> Event:
    """The same as `one signal is sent`."""
    return SIGNAL


@happens(phrases.NAMED_SIGNAL)
def named_signal(name: str) -> Event:
    """One of the contract's `signals`."""
    return SendSignal(name)


@happens(phrases.GETS)
def gets(noun: str, name: str) -> Event:
    """A signal of a [journey](../how-to/explore.md), by the name in brackets. A doc string may give it other values."""
    return JourneySignal(signal_name(name), noun=noun)


@happens(phrases.GETS_FOR)
def gets_for(noun: str, name: str, n: int) -> Event:
    """The same, where `earlier` leads to the scenario's nth signal and not to the latest."""
    return JourneySignal(signal_name(name), about=n, noun=noun)


@happens(phrases.STOP)
def stop(agent: str) -> Event:
    """SIGTERM. What still runs after 10 seconds, or `bus.timeout` if that is less, is killed."""
    return Stop(agent)


@happens(phrases.KILL)
def kill(agent: str) -> Event:
    """SIGKILL."""
    return Kill(agent)


@happens(phrases.START)
def start(agent: str) -> Event:
    """Starts the instances that are not running, and waits until they are ready."""
    return Start(agent)


@happens(phrases.CUT)
def cut(agent: str) -> Event:
    """Messages to and from other hosts are lost. The host's own traffic and the database are spared."""
    return Cut(agent)


@happens(phrases.RECONNECT)
def reconnect(agent: str) -> Event:
    """Waits until subscriptions have reached every broker again."""
    return Reconnect(agent)


@happens(phrases.STUB_BECOMES)
def stub_becomes(stub: str, mode: StubMode) -> Event:
    """`up`, `down`, `failing` or `slow`. A stub can also be stopped and started, like an agent."""
    return SetStub(stub, mode)


@has_happened(phrases.USUAL_SIGNAL_FIRST)
def usual_signal_first() -> Event:
    """Sends the first signal, and requires the predicted outcome. A later [table](#tables-of-outcomes) omits it."""
    return SIGNAL


@has_happened(phrases.NAMED_SIGNAL_FIRST)
def named_signal_first(name: str) -> Event:
    """The same, with one of the contract's `signals`."""
    return SendSignal(name)


def _declare_with_a_signal(kind: type[Targeted]) -> None:
    @happens(phrases.AND_A_SIGNAL[kind.kind])
    def with_a_signal(agent: str) -> tuple[Event, Event]:
        """The two steps in one."""
        return kind(agent), SIGNAL

    @happens(phrases.AND_A_NAMED_SIGNAL[kind.kind])
    def with_a_named_signal(agent: str, name: str) -> tuple[Event, Event]:
        """The two steps in one."""
        return kind(agent), SendSignal(name)


for _kind in (Stop, Start, Cut, Reconnect):
    _declare_with_a_signal(_kind)
