"""The SQL functions that a rewritten query calls. Each is named `exact_` and what it stands for."""

import math
import operator
import sqlite3
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

from .numbers import ExactNumbers, Number, Value, rounded

_MOST_PLACES = 1000
_KEY_WIDTH = 400
_REMEMBERED = 10_000


class ExactFunctions:
    def __init__(self, numbers: ExactNumbers) -> None:
        self._numbers = numbers
        self._keyed: dict[Value, Value] = {}

    def install(self, connection: sqlite3.Connection) -> None:
        arithmetic: dict[str, Callable[..., Number | None]] = {
            "add": operator.add,
            "subtract": operator.sub,
            "multiply": operator.mul,
            "divide": self._divide,
            "mod": self._remainder,
            "negate": operator.neg,
            "abs": abs,
            "number": lambda number: number,
            "real": lambda number: number if isinstance(number, float) else Fraction(number),
            "round": _round,
            "ceil": partial(_whole, math.ceil),
            "ceiling": partial(_whole, math.ceil),
            "floor": partial(_whole, math.floor),
            "trunc": partial(_whole, math.trunc),
        }

        def define(name: str, arguments: int, function: Callable[..., Value]) -> None:
            remembering = lru_cache(_REMEMBERED, typed=True)(function)  # a join asks for the same again and again
            connection.create_function(name, arguments, remembering, deterministic=True)

        for name, compute in arithmetic.items():
            define(f"exact_{name}", -1, partial(self._call, compute))
        define("exact_literal", 1, lambda text: self._numbers.value(Fraction(text)))
        define("exact_key", 1, self._key)
        define("exact_unkey", 1, self._unkey)
        for kind in ("sum", "total", "avg"):
            aggregate: Any = partial(RunningSum, self._numbers, kind)
            connection.create_aggregate(f"exact_{kind}", 1, aggregate)
        define("exact_spell", 1, self._spell)
        define("exact_list", 2, self._over_list)

    def _call(self, compute: Callable[..., Number | None], *values: Any) -> Value:
        if None in values:
            return None
        result = compute(*map(self._numbers.number, values))
        return None if result is None else self._numbers.value(result)

    def _over_list(self, kind: str, listed: str | None) -> Value:
        """For a window. `listed` has what `_spell` made of each value in its frame."""
        running = RunningSum(self._numbers, kind)
        for text in listed.split(",") if listed else ():
            running.add(int(text) if text.lstrip("-").isdigit() else Fraction(text.removeprefix("=")))
        return running.finalize()

    def _spell(self, value: Value) -> str | None:
        if value is None:
            return None
        number = self._numbers.number(value)
        return str(number) if isinstance(number, int) else f"={number}"

    def _divide(self, dividend: Number, divisor: Number) -> Number | None:
        if divisor == 0:
            return None
        if isinstance(dividend, float) or isinstance(divisor, float):
            return dividend / divisor
        if isinstance(dividend, int) and isinstance(divisor, int):
            return math.trunc(Fraction(dividend, divisor))
        return self._numbers.quotient(dividend, divisor)

    def _remainder(self, dividend: Number, divisor: Number) -> Number | None:
        if divisor == 0 or isinstance(dividend, float) or isinstance(divisor, float):
            return None
        if dividend.denominator != 1 or divisor.denominator != 1:  # SQLite's own would cut both to integers
            self._numbers.needs_exactness = True
        return dividend - divisor * math.trunc(Fraction(dividend, divisor))

    def _key(self, value: Value) -> Value:
        """A number becomes a text that sorts as the number does, and before every other text."""
        if value is None or not (isinstance(value, int | float) or value in self._numbers.wide):
            return f"t{value}" if isinstance(value, str) else value
        number = self._numbers.number(value)
        bound = 10 ** (_KEY_WIDTH - 1)
        scaled = math.floor(max(-bound, min(bound, number)) * 10**_KEY_WIDTH)
        key = f"n{scaled + bound * 10**_KEY_WIDTH:0{2 * _KEY_WIDTH}}"
        self._keyed[key] = value
        return key

    def _unkey(self, key: Value) -> Value:
        return self._keyed.get(key, key[1:]) if isinstance(key, str) else key


class RunningSum:
    """`sum`, `total` or `avg`, over a group or a window."""

    def __init__(self, numbers: ExactNumbers, kind: str) -> None:
        self._numbers, self._kind = numbers, kind
        self._sum: Number = 0
        self._count = 0

    def step(self, value: Value) -> None:
        if value is not None:
            self.add(self._numbers.number(value))

    def add(self, number: Number) -> None:
        self._sum += number
        self._count += 1

    def finalize(self) -> Value:
        if not self._count:
            return None
        if self._kind == "sum" or isinstance(self._sum, float):
            return self._numbers.value(self._sum)
        return self._numbers.value(self._numbers.quotient(self._sum, self._count if self._kind == "avg" else 1))


def _round(number: Number, places: Number = 0) -> Number:
    return number if isinstance(number, float) else rounded(number, int(max(0, min(places, _MOST_PLACES))))


def _whole(cut: Callable[[Fraction], int], number: Number) -> Number:
    return Fraction(cut(number)) if isinstance(number, Fraction) else number
