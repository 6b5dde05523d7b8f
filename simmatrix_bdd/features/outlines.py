"""Merges scenarios with the same steps into one Scenario Outline."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..contract import Contract
from ..predict.flow import flow_of
from ..scenario.gherkin import Step, step_lines, table_lines
from .scenario import ScenarioSteps
from .table import SCREEN, OutlineTable

_LONGEST_STEP = 160
_CELL = 84
_MOST_SET_APART = 8


@dataclass(frozen=True)
class Example:
    name: str
    """Of the scenario. It may use the columns."""
    block: str
    tags: tuple[str, ...]
    scenario: ScenarioSteps
    own_name: str = ""
    """Of a case that is told in few steps: its name, with no column, where it stands as a scenario of its own."""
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
        block = example.own_name and (example.block, example.tags)
        alike.setdefault((example.name, tuple(example.scenario.steps), block), []).append(example)
    return [outline for group in alike.values() for outline in _outlines(group, order, tidy=tidy)]


def _outlines(examples: list[Example], order: list[str], *, tidy: bool) -> list[Outline]:
    """A cell cannot wrap and a step can, so a few rows that would stretch their table get an outline each."""
    if len(examples) == 1 and examples[0].own_name:
        return [_plain(examples[0], order)]
    table = _table(examples, order, tidy=tidy)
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
    block = Block(example.block, example.tags, ["| case |", f"| {example.scenario.case.id} |"])
    return Outline(example.own_name, list(step_lines(_steps(table))), [block], is_plain=True, remark=example.remark)


def _table(examples: list[Example], order: list[str], *, tidy: bool) -> OutlineTable:
    table = OutlineTable(examples[0].name, [example.scenario for example in examples], order)
    if tidy:
        table.tidy()
    own_words = [step.words for step in table.steps if isinstance(step.words, str)]
    table.avoid([*own_words, *{example.block for example in examples}])
    return table


def _outline(table: OutlineTable, examples: list[Example]) -> Outline:
    return Outline(table.name, list(step_lines(_steps(table))), _blocks(table, examples))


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
    for part in re.split(r" (?=(?:except|plus) )", items):
        unbroken = part.replace(" ", "\0").replace(",\0", ", ")
        for line in textwrap.wrap(unbroken, width, break_long_words=False, break_on_hyphens=False):
            yield line.replace("\0", " ")


def _blocks(table: OutlineTable, examples: list[Example]) -> list[Block]:
    heading, *lines = table_lines(
        [[column.name for column in table.columns], *zip(*table.columns.values(), strict=True)]
    )
    blocks: dict[tuple[str, tuple[str, ...]], Block] = {}
    for example, line in zip(examples, lines, strict=True):
        key = example.block, example.tags
        blocks.setdefault(key, Block(*key, [heading])).table.append(line)
    return list(blocks.values())
