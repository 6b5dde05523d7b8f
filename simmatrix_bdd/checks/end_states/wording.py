"""Describes a difference between end states, in words and rows."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ...errors import Harm
from ...history.end_state import BusEffect, EndState
from ...history.output.text import printable
from ...masking import mask
from ...plurals import counted
from ..counts import as_cell
from ..normaliser import DAY
from .compare import Difference
from .lines import Line, tally
from .rules import Rules, entry_for

_PARTS_SHOWN, _ROWS_SHOWN, _LONGEST_CELL = 4, 3, 160


def describe(differences: Sequence[Difference], found: EndState, wanted: EndState) -> Iterator[str]:
    for difference in differences[:_PARTS_SHOWN]:
        yield _heading(difference, found, wanted)
        yield from map(printable, _rows(difference))
    if more := [difference.part.title for difference in differences[_PARTS_SHOWN:]]:
        yield f"and {', '.join(more)}"


def harm_of(differences: Sequence[Difference], found: EndState, wanted: EndState) -> Harm:
    if repeats_a_message(found, wanted) or any(each.has_further_rows for each in differences):
        return "doubled"
    return "lost" if any(each.lacks_rows for each in differences) else "other"


def last_resorts(differences: Sequence[Difference], wanted: EndState, rules: Rules) -> Iterator[str]:
    """The ways to accept these differences, the narrowest first."""
    for difference in differences:
        if difference.part.kind == "calls" and (lookups := _lookups(difference)):
            yield f"If {lookups[0]} only looks something up, give its route:  counted: false"
    if _leaves_something_to_compare(differences, wanted, rules):
        yield _advice(differences, wanted, rules)


def _leaves_something_to_compare(differences: Sequence[Difference], wanted: EndState, rules: Rules) -> bool:
    """Without most of what the fleet does, or without its only table, its claims could hardly fail."""
    whole = {each.part for each in differences if not each.paths}
    changed = {part for part, rows in wanted.changes.items() if rows and not rules.leaves_out(part)}
    left, lost = ([part for part in parts if part.kind == "table"] for parts in (changed - whole, whole))
    return bool(changed - whole) and len(left) >= len(lost)


def _lookups(difference: Difference) -> list[str]:
    found, wanted = tally(difference.found), tally(difference.wanted)
    calls = [dict(line.cells)["call"] for line in difference.found if found.get(line.text) != wanted.get(line.text)]
    return [printable(mask(call)) for call in calls if call.startswith("GET ")]


def accepting_state(differences: Sequence[Difference], wanted: EndState, rules: Rules) -> dict[str, list[str]]:
    """The whole of a `state` that accepts these differences, so that it can take the place of the contract's."""
    # An entry ends before a key that is an id, such as <signal 0>.
    keys = {"ignore": sorted(rules.ignored), "unordered": sorted(rules.unordered)}
    for each in differences:
        has_a_namesake = any(part.name == each.part.name and part != each.part for part in wanted.sizes)
        store = f"{each.part.store}." if has_a_namesake and each.part.store else ""
        entries = [store + entry_for(field).partition(".<")[0] for field in each.fields]
        keys["unordered" if each.kind == "order" else "ignore"] += entries
    return {key: list(dict.fromkeys(entries)) for key, entries in keys.items()}


def _advice(differences: Sequence[Difference], wanted: EndState, rules: Rules) -> str:
    keys = accepting_state(differences, wanted, rules)
    state = ", ".join(f"{key}: [{', '.join(entries)}]" for key, entries in keys.items() if entries)
    is_order_alone = all(each.kind == "order" for each in differences)
    condition = "the order does not matter" if is_order_alone else "this is harmless"
    return f"If {condition}, accept it with:  state: {{{state}}}"


def _heading(difference: Difference, found: EndState, wanted: EndState) -> str:
    part = difference.part
    before, now = (sum(line.times for line in lines) for lines in (difference.wanted, difference.found))
    if part.kind == "table":
        before, now = wanted.sizes.get(part, 0), found.sizes.get(part, 0)
    noun = {"table": "row", "calls": "call", "answers": "answer"}.get(part.kind, "message")
    if difference.kind == "order":
        return f"{part.title}   the same items in {', '.join(difference.paths)}, but in another order"
    if difference.kind == "time":
        how = f"{_duration(abs(difference.late))} {'later' if difference.late > 0 else 'earlier'}"
        return f"{part.title}   {difference.paths[0]} is about {how} than the trouble explains"
    if difference.kind == "links":
        return f"{part.title}   the ids in {', '.join(difference.paths)} repeat, or join other rows than undisturbed"
    if before == now:
        others = ", ".join(difference.paths) or "values"
        return f"{part.title}   {counted(before, noun)} as undisturbed, with other {others}"
    return f"{part.title}   undisturbed {counted(before, noun)}, found {now:,}"


def _duration(seconds: float) -> str:
    for unit, length in (("days", DAY), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.1f} seconds"


def _rows(difference: Difference) -> Iterator[str]:
    if tally(difference.found) == tally(difference.wanted):
        for sign, lines in (("-", difference.wanted), ("+", difference.found)):
            yield from [f"  {sign} {_shown(line)}" for line in lines if line.times > 0][:_ROWS_SHOWN]
        return
    surplus = Counter(tally(difference.found))
    surplus.subtract(tally(difference.wanted))
    in_both = {line.cells for line in difference.wanted} & {line.cells for line in difference.found}
    lines = sorted((*difference.wanted, *difference.found), key=lambda line: line.cells not in in_both)
    examples = {line.text: line for line in lines}
    for sign, counts in (("-", -surplus), ("+", +surplus)):
        for text, count in list(counts.items())[:_ROWS_SHOWN]:
            row = f"  {sign} {_shown(examples[text])}"
            yield f"{row}   ({count:,} such)" if count > 1 else row
        if len(counts) > _ROWS_SHOWN:
            yield f"  {sign} and {len(counts) - _ROWS_SHOWN:,} more"


def _shown(line: Line) -> str:
    cells = [(column, " ".join(mask(as_cell(value)).split())) for column, value in line.cells]
    return " ".join(f"{column}={text[:_LONGEST_CELL]}" for column, text in cells)


def first_differing_effect(found: EndState, wanted: EndState, differences: Sequence[Difference]) -> str:
    """On the bus or at a stub, where their number differs. Otherwise in a store."""
    surplus, lacking = _first_beyond(found.effects, wanted.effects), _first_beyond(wanted.effects, found.effects)
    if surplus is not None and (lacking is None or surplus <= lacking):
        effect = found.effects[surplus]
    elif lacking is not None:
        effect = wanted.effects[lacking]
    else:
        part = differences[0].part
        return f"what was written to {part.title}" if part.kind == "table" else f"the content of the {part.title}"
    now, before = (sum(each == effect for each in state.effects) for state in (found, wanted))
    if not now:
        return f"{effect.agent} never {effect.action}"
    return f"{effect.agent} {effect.action} {_times(now)}; undisturbed, {_times(before)}"


def repeats_a_message(found: EndState, wanted: EndState) -> bool:
    """Whether an agent passed the trouble on as a second message."""
    return _first_beyond(found.effects, wanted.effects) is not None


def _first_beyond(effects: Sequence[BusEffect], others: Sequence[BusEffect]) -> int | None:
    left = Counter(others)
    for index, effect in enumerate(effects):
        left[effect] -= 1
        if left[effect] < 0:
            return index
    return None


def _times(count: int) -> str:
    return {0: "never", 1: "once", 2: "twice"}.get(count, f"{count:,} times")
