"""Evaluates a handler's expressions for one kind of signal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from jinja2 import StrictUndefined

from ..contract import Contract, limits
from ..contract.keys.handlers import is_expression
from ..contract.placeholders import PlaceholderError, fill_json, names_in
from ..contract.problems import Where
from ..errors import CannotTell
from .handler import Handler, Product

KNOWN = ("signal", "name")


class BadExpression(CannotTell):
    def __init__(self, where: Where, message: str) -> None:
        super().__init__(message)
        self.where = where


class Emission(NamedTuple):
    product: Product
    times: int
    fuses_as: str


@dataclass(frozen=True)
class HandlerPlan:
    acts: bool = False
    stores: int = 0
    after: int | None = None
    limit: int | None = None
    usual: tuple[Emission, ...] = ()
    fallback: tuple[Emission, ...] = ()

    def due_on(self, channel: str) -> int:
        return sum(emission.times for emission in self.usual if emission.product.subject == channel)


def values_for(contract: Contract, name: str) -> dict[str, Any]:
    """`name` is empty for the usual signal."""
    signal = contract.signal_named(name or None)
    if signal.payload_file or isinstance(signal.payload, bytes):
        return {"signal": StrictUndefined(hint="its payload is bytes; tell signals apart by `name`"), "name": name}
    return {"signal": _known_part(signal.payload), "name": name}


def _known_part(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _known_part(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_known_part, value))
    try:
        is_drawn = isinstance(value, str) and names_in(value)
        return StrictUndefined(hint=f'"{value}" is only known in a run') if is_drawn else fill_json(value, {})
    except PlaceholderError as error:
        return StrictUndefined(hint=str(error))


def make_plan(handler: Handler, values: Mapping[str, Any], *, is_dropped: bool) -> HandlerPlan:
    keys, where, read = handler.keys, handler.where, partial(_read, values)
    if is_dropped or not read((*where, "when"), keys.when, bool):
        return HandlerPlan()
    emissions = []
    for product in handler.products:
        place = product.where
        if read((*place, "when"), product.when, bool) and (times := read((*place, "times"), product.times, _count)):
            emissions.append(Emission(product, times, read((*place, "fuses_as"), product.fuses_as, str)))
    return HandlerPlan(
        acts=True,
        stores=int(read((*where, "stores"), keys.stores, _count)),
        after=read((*where, "after"), keys.after, _count),
        limit=read((*where, "limit"), keys.limit, _count),
        usual=tuple(each for each in emissions if not each.product.is_fallback),
        fallback=tuple(each for each in emissions if each.product.is_fallback),
    )


def _read(values: Mapping[str, Any], where: Where, written: Any, convert: Callable[[Any], Any]) -> Any:
    if not is_expression(written):
        return written
    which = f'the signal "{values["name"]}"' if values["name"] else "the usual signal"
    try:
        return convert(fill_json(written, values))
    except (PlaceholderError, ValueError) as error:
        raise BadExpression(where, f"for {which}, {error}") from None


def _count(value: Any) -> int:
    if not isinstance(value, int | float) or not 0 <= value <= limits.MESSAGES or value % 1:
        raise ValueError(f"it gives {repr(value)[:60]}; wanted a whole number from 0 to {limits.MESSAGES:,}")
    return int(value)
