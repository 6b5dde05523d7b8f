"""Finds the differences between two end states."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from ...history.end_state import EndState, Part
from ..normaliser import MARKED
from .lines import Line, LineReader, differing_paths, tally, values_by_path
from .links import linked
from .rules import Field, Rules
from .running_totals import is_running_total, numbers_at
from .stream_numbers import stream_number_fields
from .times import Stamp, gap

Lines = dict[Part, list[Line]]
JITTER_ALLOWED = 10
"""Times the most that the undisturbed runs showed, since a few of them do not show all of it."""


@dataclass(frozen=True)
class Difference:
    part: Part
    found: list[Line]
    wanted: list[Line]
    kind: Literal["rows", "links", "time", "order"] = "rows"
    """But for `rows`, they are alike: their ids join other rows, a time is off, or a list is in another order."""
    paths: tuple[str, ...] = ()
    """Without these fields there would be none."""
    late: float = 0.0
    """Of a time: by how many seconds. Negative if it is early."""

    @property
    def fields(self) -> list[Field]:
        return [(self.part, path) for path in self.paths or ("",)]

    @property
    def lacks_rows(self) -> bool:
        return _size(self.found) < _size(self.wanted)

    @property
    def has_further_rows(self) -> bool:
        return _size(self.found) > _size(self.wanted)


@dataclass(frozen=True)
class Comparison:
    wanted: EndState
    """The right outcome that came closest."""
    differences: list[Difference]
    mixes_outcomes: bool
    """Each part is as in some right outcome, but not all as in the same."""


CompareTwo = Callable[[EndState, EndState, Rules], list[Difference]]


def changes_something(state: EndState, rules: Rules) -> bool:
    return any(map(tally, LineReader(state, rules).all().values()))


def compare(found: EndState, outcomes: Sequence[EndState], rules: Rules, two: CompareTwo | None = None) -> Comparison:
    """One of the right outcomes has to explain all of the end state."""
    each = [(wanted, links_last((two or compare_two)(found, wanted, rules))) for wanted in outcomes]
    closest, differences = min(each, key=lambda pair: len(pair[1]))
    in_all = set.intersection(*({difference.part for difference in own} for _, own in each))
    mixes_outcomes = bool(differences) and not in_all
    if mixes_outcomes and rules.in_any_order and not rules.only_order_differs:
        return compare(found, outcomes, replace(rules, only_order_differs=True), two)
    return Comparison(closest, differences, mixes_outcomes)


def links_last(differences: list[Difference]) -> list[Difference]:
    """A row that differs makes all the ids around it seem to, so those count only if nothing else differs."""
    return [each for each in differences if each.kind != "links"] or differences


def compare_two(found: EndState, wanted: EndState, rules: Rules, *, by_values: bool = True) -> list[Difference]:
    rules = replace(rules, counted=_renumbered(found, wanted, rules))
    differences = _compare_lines(found, wanted, rules, by_values)
    if differences and (totals := _running_totals(found, wanted, rules)):
        return _compare_lines(found, wanted, rules.hiding(*totals), by_values)
    return differences


def lists_in(lines: Sequence[Line], part: Part) -> list[Field]:
    return [(part, path) for path in dict.fromkeys(path for line in lines for path in line.lists)]


def _compare_lines(found: EndState, wanted: EndState, rules: Rules, by_values: bool) -> list[Difference]:
    ours, theirs = LineReader(found, rules).all(), LineReader(wanted, rules).all()
    differences = [
        Difference(part, ours.get(part, []), theirs.get(part, []), paths=_deciding_paths(found, wanted, part, rules))
        for part in _differing(ours, theirs)
    ]
    our_links, their_links = (_links(lines, rules, by_values) for lines in (ours, theirs))
    for part in ours.keys() & theirs.keys() - {difference.part for difference in differences}:
        if tally(ours[part]) and our_links[part] != their_links[part]:
            paths = dict.fromkeys(path for line in ours[part] for path, value in line.leaves if MARKED.search(value))
            differences.append(Difference(part, ours[part], theirs[part], "links", tuple(paths)))
        differences += _wrong_times(part, ours[part], theirs[part], rules)
    return sorted(differences, key=lambda difference: (difference.part.kind != "table", difference.part))


def _wrong_times(part: Part, found: list[Line], wanted: list[Line], rules: Rules) -> Iterator[Difference]:
    """Each time needs one that agrees with it, in a like row of the other run. Yields the worst of each field."""
    ours, theirs = _stamps(found), _stamps(wanted)
    misfits: dict[str, list[Difference]] = defaultdict(list)
    for path, text in sorted(ours.keys() & theirs.keys()):
        gaps = [
            [(gap(stamp, other_stamp), line, other) for other_stamp, other in theirs[path, text]]
            for stamp, line in ours[path, text]
        ]
        for candidates in (*gaps, *zip(*gaps, strict=True)):
            late, line, other = min(candidates, key=lambda candidate: abs(candidate[0]))
            misfits[path].append(Difference(part, [line], [other], "time", (path,), late))
    for path, differences in misfits.items():
        worst = max(differences, key=lambda difference: abs(difference.late))
        jitter = max((seconds for field, seconds in rules.jitter if field == (part, path)), default=0)
        if abs(worst.late) > JITTER_ALLOWED * jitter:
            yield worst


def _stamps(lines: list[Line]) -> dict[tuple[str, str], list[tuple[Stamp, Line]]]:
    """By path and text, of the rows that came."""
    found = defaultdict(list)
    for line in lines:
        for path, stamp in line.stamps if line.times > 0 else ():
            found[path, line.text].append((stamp, line))
    return found


def _differing(ours: Lines, theirs: Lines) -> list[Part]:
    return [part for part in {**theirs, **ours} if tally(ours.get(part, ())) != tally(theirs.get(part, ()))]


def _size(lines: list[Line]) -> int:
    return sum(count for count in tally(lines).values() if count > 0)


def _links(lines: Lines, rules: Rules, by_values: bool) -> dict[Part, Counter[int]]:
    if rules.joins_tables:
        return linked(lines, by_values=by_values)
    return {part: linked({part: own}, by_values=False)[part] for part, own in lines.items()}


def _renumbered(found: EndState, wanted: EndState, rules: Rules) -> frozenset[int]:
    """The numbers of each counter that gave other rows other numbers. They may stand anywhere, as in "INV-7"."""
    numbers: set[int] = set()
    for part, (column, floor) in found.counters.items():
        sides = []
        for state in (found, wanted):
            rows = [(dict(line.cells).get(column), line) for line in LineReader(state, rules).of(part)]
            sides.append({(n, line.text) for n, line in rows if line.times > 0 and isinstance(n, int) and n > floor})
        if sides[0] != sides[1]:
            numbers |= {number for side in sides for number, _ in side if number not in {*found.seqs, *wanted.seqs}}
    return frozenset(numbers)


def _running_totals(found: EndState, wanted: EndState, rules: Rules) -> list[Field]:
    """With serial and stream numbers, and the fields that only repeat a total, such as the balance on a receipt."""
    ours, theirs = LineReader(found, rules).all(), LineReader(wanted, rules).all()
    fields: dict[tuple[tuple[Decimal, ...], ...], list[Field]] = {}
    totals = list(stream_number_fields(found, wanted, rules))
    for part in ours.keys() & theirs.keys():
        for path in values_by_path(ours[part]):
            one, other = numbers_at(path, ours[part]), numbers_at(path, theirs[part])
            if one and other and (part, path) not in rules.flags:
                fields.setdefault((tuple(one), tuple(other)), []).append((part, path))
    given = () if rules.only_order_differs else rules.given_values
    for alike in fields.values():
        if any(is_running_total(path, ours[part], theirs[part], given) for part, path in alike):
            totals += alike
    return totals


def _deciding_paths(one: EndState, other: EndState, part: Part, rules: Rules) -> tuple[str, ...]:
    ours, theirs = LineReader(one, rules).of(part), LineReader(other, rules).of(part)
    if sum(line.times for line in ours) != sum(line.times for line in theirs) or not ours or not theirs:
        return ()
    choices = [differing_paths(ours, theirs), *([path] for path in reversed(values_by_path(ours)))]
    for paths in filter(None, choices):
        without = rules.hiding(*((part, path) for path in paths))
        if tally(LineReader(one, without).of(part)) == tally(LineReader(other, without).of(part)):
            return tuple(paths)
    return ()
