"""Exact numbers as values of SQLite's.

A number has one form, so SQLite's own `=`, `IN`, joins and `GROUP BY` are exact. That is a float where the float's
shortest spelling is the number, as with 3.3. A *wide* number has too many digits for that, and is held as their text.
"""

import math
import re
from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

from ...history.tables import plain

Value = str | int | float | bytes | None
Number = int | Fraction | float
"""An `int` divides as SQL's integers do. A `float` is an infinity."""

FLOAT_DIGITS = 15
"""A float keeps any decimal of this many digits."""
_LARGEST_INTEGER = 2**63 - 1
_WHOLE_FLOATS = 2**53
_CENTS_GET_LOST = 10**13
_PLACES_OF_A_QUOTIENT = 40
_LEADING_NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)", re.ASCII)


def is_long(number: Decimal) -> bool:
    return len("".join(map(str, number.as_tuple().digits)).strip("0")) > FLOAT_DIGITS


def rounded(number: Fraction | int, places: int) -> Fraction:
    """Half away from zero, as in SQLite and PostgreSQL."""
    scale = Fraction(10) ** places
    size = math.floor(abs(Fraction(number)) * scale + Fraction(1, 2)) / scale
    return size if number >= 0 else -size


class ExactNumbers:
    """The numbers of one database, and what its queries have met."""

    def __init__(self) -> None:
        self.wide: dict[Value, Fraction] = {}
        self.met_float = False
        """A payload held a number with all the digits of a float, such as 0.30000000000000004."""
        self.needs_exactness = False
        """A query met something that floats would get wrong by more than their rounding."""
        self._long_by_places: dict[int, set[Fraction]] = defaultdict(set)

    def stored(self, cell: object) -> Value:
        """A cell of any store."""
        if isinstance(cell, int) and abs(cell) > _LARGEST_INTEGER:
            return self.value(cell)
        if not isinstance(cell, Decimal) or not cell.is_finite():
            return plain(cell)
        places = -int(cell.as_tuple().exponent)
        if places <= 0:
            return self.value(int(cell))
        if is_long(cell):
            self._long_by_places[places].add(Fraction(cell))
        return self.value(Fraction(cell))

    def value(self, number: Number) -> Value:
        if isinstance(number, float) or (isinstance(number, int) and abs(number) <= _LARGEST_INTEGER):
            return number
        number = Fraction(number)
        form: Value
        if number.denominator == 1 and _WHOLE_FLOATS < abs(number) <= _LARGEST_INTEGER:
            form = int(number)
        elif abs(number) < 1e308 and Fraction(repr(float(number))) == number:
            return float(number)
        else:
            form = _digits(number)
        self.wide[form] = number
        return form

    def number(self, value: str | float | bytes) -> Number:
        """What a value counts as in arithmetic. As in SQLite, a text counts as the number that it starts with."""
        if isinstance(value, float):
            return Fraction(repr(value)) if math.isfinite(value) else value
        if value in self.wide:
            return self.wide[value]
        if isinstance(value, int):
            return value
        found = _LEADING_NUMBER.match(value if isinstance(value, str) else value.decode(errors="replace"))
        if not found:
            return 0
        self._note(Decimal(found[1]))
        return int(found[1]) if found[1].lstrip("+-").isdigit() else Fraction(found[1])

    def _note(self, written: Decimal) -> None:
        if not is_long(written):
            return
        as_float = float(written)
        if abs(written) < _CENTS_GET_LOST and written in (Decimal(repr(as_float)), Decimal(f"{as_float:.17g}")):
            self.met_float = True
        else:
            self.needs_exactness = True

    def quotient(self, dividend: Fraction | int, divisor: Fraction | int) -> Fraction:
        """A store has to cut off one that never ends. Where it holds it to 16 digits or more, that is the quotient."""
        exact = Fraction(dividend, divisor)
        if _places(exact) is None:
            for places, numbers in self._long_by_places.items():
                if (near := rounded(exact, places)) in numbers:
                    return near
        return exact


def _places(number: Fraction) -> int | None:
    """Enough decimal places to write it, or `None` if it never ends."""
    places = number.denominator.bit_length()
    return places if 10**places % number.denominator == 0 else None


def _digits(number: Fraction) -> str:
    places = _places(number) or _PLACES_OF_A_QUOTIENT + len(str(number.denominator))
    whole, part = divmod(int(abs(number) * 10**places), 10**places)
    sign = "-" if number < 0 else ""
    return f"{sign}{whole}.{part:0{places}}".rstrip("0").rstrip(".")
