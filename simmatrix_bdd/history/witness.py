"""How the harness learns of an agent's effects as they happen, and strikes it between two of them."""

from typing import Literal

EffectKind = Literal["commit", "publish", "ack", "call"]


class Witness:
    """Backends ask it, on any thread. This one lets everything happen."""

    def allows(self, instance: str, kind: EffectKind, subject: str = "") -> bool:
        """Before each effect. If not, the instance has crashed just before it."""
        return True

    def has_had_effect(self, instance: str) -> None:
        """Right after a call, and in-process after each effect, before the instance takes another step."""

    def stall_before_query(self, instance: str) -> float:
        """In-process: for how many seconds the instance is held up before it next turns to a store."""
        return 0.0

    def is_to_crash(self, instance: str) -> bool:
        """At one of its next effects."""
        return False

    def has_crashed(self, instance: str) -> bool:
        """Then nothing that it does has any effect. Its broker has not noticed, and goes on sending to it."""
        return False
