"""Merges scenarios with the same steps into one Scenario Outline."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..contract import Contract
from ..predict.flow import flow_of
from ..scenario import phrases
from ..scenario.gherkin import Step, step_lines, table_lines
from .scenario import ScenarioSteps
from .table import SCREEN, WIDE_SCREEN, OutlineTable
from .titles.endings import Ending
from .titles.fitting import best_title, fits, shared

_LONGEST_STEP = 160
_CELL = 84
_MOST_SET_APART, _FEW = 8, 4
_LONGEST_OPENING = 9
"""In words. The rest of a title is for its ending."""
_NOTHING_DOWN = Step("Given", phrases.WITHOUT.write({"agents": "none"}), table=[])


@dataclass(frozen=True)
class Example:
    name: str
    """How the scenario's title opens. It may use the columns."""
    block: str
    tags: tuple[str, ...]
    scenario: ScenarioSteps
    nouns: dict[str, str] = field(default_factory=dict)
    """Of a case that is told in few steps: the fleet's own words for parts of that name."""
    ending: Ending = field(default_factory=Ending)
    remark: str = ""
    """That it is pending, or an exception."""


@dataclass
class Block:
    name: str
    tags: tuple[str, ...]
    table: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Outline:
    name: str
    steps: list[str]
    """Line by line, so a doc string takes several."""
    blocks: list[Block]
    is_plain: bool = False
    """It has one row, and its name and steps use no column."""
    remark: str = ""


def make_outlines(contract: Contract, examples: Iterable[Example], *, tidy: bool = True) -> list[Outline]:
    """With `tidy`, constant columns move into the steps, and wide lists are said by their difference or wrapped."""
    order = list(dict.fromkeys(["signal", *flow_of(contract).types]))
    alike: dict[object, list[Example]] = {}
    for example in examples:
        ending = None if example.nouns else example.ending
        alike.setdefault((example.name, tuple(example.scenario.steps), ending), []).append(example)
    return [outline for group in alike.values() for outline in _outlines(group, order, tidy=tidy)]


def _outlines(examples: list[Example], order: list[str], *, tidy: bool) -> list[Outline]:
    """A cell cannot wrap and a step can, so a few rows that would stretch their table get an outline each."""
    table = _table(examples, order, tidy=tidy)
    is_hard_to_read = table.has_differences or table.width() > WIDE_SCREEN
    if examples[0].nouns and (len(examples) == 1 or (len(examples) <= _FEW and is_hard_to_read)):
        return [_plain(example, order) for example in examples]
    wide = [max(map(len, cells)) > SCREEN for cells in zip(*table.columns.values(), strict=True)]
    if not tidy or len(examples) == 1 or not 0 < sum(wide) <= _MOST_SET_APART:
        return [_outline(table, examples)]
    narrow = [example for example, apart in zip(examples, wide, strict=True) if not apart]
    groups = [narrow, *([example] for example, apart in zip(examples, wide, strict=True) if apart)]
    return [_outline(_table(group, order, tidy=True), group) for group in groups if group]


def _plain(example: Example, order: list[str]) -> Outline:
    """It has a table all the same, for a project's template that writes every scenario as an outline."""
    table = OutlineTable(example.name, [example.scenario], order)
    table.fill_in()
    title = best_title([_in_own_words([example]), table.name, example.block], example.ending.wordings)
    steps = [step for step in _steps(table) if step != _NOTHING_DOWN]
    block = Block(example.block, example.tags, ["| case |", f"| {example.scenario.case.id} |"])
    return Outline(title, list(step_lines(steps)), [block], is_plain=True, remark=example.remark)


def _in_own_words(examples: list[Example]) -> str:
    """Their name, with the nouns that they share."""
    name = examples[0].name
    for words, noun in examples[0].nouns.items():
        if all(example.nouns.get(words) == noun for example in examples):
            name = name.replace(words, noun)
    return name


def _table(examples: list[Example], order: list[str], *, tidy: bool) -> OutlineTable:
    name = _in_own_words(examples)
    if len(name.split()) > _LONGEST_OPENING:
        name = examples[0].name
    table = OutlineTable(name, [example.scenario for example in examples], order)
    if tidy:
        table.tidy()
    own_words = [step.words for step in table.steps if isinstance(step.words, str)]
    table.avoid([*own_words, *{f"{example.block} {example.remark}" for example in examples}])
    return table


def _outline(table: OutlineTable, examples: list[Example]) -> Outline:
    endings = shared([example.ending.wordings for example in examples])
    if any(example.ending.losses for example in examples):
        endings.append("the fleet does what it still can")
    longest = max(table.names(), key=lambda name: len(name.split()))
    ending = next((each for each in endings if fits(longest, each)), "")
    title = f"{table.name}, {ending}" if ending else table.name
    return Outline(title, list(step_lines(_steps(table))), _blocks(table, examples, ending))


def _steps(table: OutlineTable) -> Iterator[Step]:
    """A list that is too long for its step goes into a doc string."""
    ones = ["1", *(str(column) for column, cells in table.columns.items() if set(cells) == {"1"})]
    for step in table.steps:
        if isinstance(step.words, str):
            yield Step(step.keyword, step.words)
            continue
        phrase, fields = step.words.phrase, dict(step.words.fields)
        text, doc_string = phrase.write(fields, ones), ""
        if len(text) > _LONGEST_STEP and phrase.list_field:
            text = phrase.write(fields | {phrase.list_field: ""}, ones).rstrip() + ":"
            doc_string = "\n".join(_wrapped(fields[phrase.list_field], SCREEN - 10))
        yield Step(step.keyword, text, doc_string, list(_wrapped_rows(step.table)))


def _wrapped_rows(rows: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """A long list goes on in rows without a name."""
    for name, text in rows:
        for index, part in enumerate(_wrapped(text, _CELL)):
            yield "" if index else name, part


def _wrapped(items: str, width: int) -> Iterator[str]:
    """A line ends after a comma, so that a count stays with its name and a column's name stays whole."""
    for part in re.split(r" (?=(?:except|plus) )", items) if len(items) > width else [items]:
        unbroken = part.replace(" ", "\0").replace(",\0", ", ")
        for line in textwrap.wrap(unbroken, width, break_long_words=False, break_on_hyphens=False):
            yield line.replace("\0", " ")


def _blocks(table: OutlineTable, examples: list[Example], said: str) -> list[Block]:
    heading, *lines = table_lines(
        [[column.name for column in table.columns], *zip(*table.columns.values(), strict=True)]
    )
    rows: dict[object, list[tuple[Example, str]]] = {}
    for example, line in zip(examples, lines, strict=True):
        key = example.block, example.tags, example.remark, example.ending.losses[-1:]
        rows.setdefault(key, []).append((example, line))
    blocks = []
    for own in rows.values():
        name = _block_name([example for example, _ in own], said)
        blocks.append(Block(name, own[0][0].tags, [heading, *(line for _, line in own)]))
    return blocks


def _block_name(examples: list[Example], said: str) -> str:
    """With what its rows share, beyond what the outline's title has `said`."""
    first = examples[0]
    if first.remark:
        return f"{first.block}. {first.remark}"
    losses = [each for each in shared([example.ending.losses for example in examples]) if each not in said]
    own_names = [_in_own_words(examples)] if len(examples) == 1 and losses else []
    return best_title([*own_names, first.block], losses, ": ")
