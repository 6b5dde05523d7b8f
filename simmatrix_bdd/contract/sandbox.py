"""The Jinja of placeholders. A contract is trusted, since it runs commands, so this only catches slips of the pen."""

from collections.abc import Mapping, Sized
from typing import Any

from jinja2 import StrictUndefined
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from .limits import NUMBER_BITS, REPEATED_ITEMS


class _Sandbox(ImmutableSandboxedEnvironment):
    """Raises OverflowError for an absurd power or repeat, as Jinja's own `range` does."""

    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`input.items` is the key. Of a mapping's methods only `get` stays, for defaults."""
        if isinstance(obj, Mapping):
            if attribute in obj:
                return obj[attribute]
            if attribute != "get":
                return self.undefined(f'"{attribute}" is not set')
        return super().getattr(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        match operator, left, right:
            case "**", int(base), int(exponent) if (abs(base).bit_length() - 1) * exponent > NUMBER_BITS:
                raise OverflowError('"**" makes too large a number')
            case ("*", Sized() as items, int(times)) | ("*", int(times), Sized() as items):
                if len(items) * times > REPEATED_ITEMS:
                    raise OverflowError('"*" makes too long a text or list')
        return super().call_binop(context, operator, left, right)


JINJA = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True)
