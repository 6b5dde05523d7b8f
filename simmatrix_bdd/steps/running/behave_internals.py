"""All that rests on parts of behave that are not its public interface. pyproject.toml pins it for this module."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from behave.matchers import Match, Matcher
from behave.model import Rule, Scenario, ScenarioOutline, Step
from behave.model_type import Argument
from behave.runner import the_step_registry

Arguments = list[tuple[str, tuple[int, int], Any]]
"""For each: its name, where it stands in the step's text, and its value."""


class _OurMatcher(Matcher):  # type: ignore[misc]
    """A project's `use_step_matcher` and types neither affect it nor are affected."""

    NAME = "simmatrix"
    is_silent = False

    def __init__(self, keyword: str, pattern: str, read: Callable[[str], Arguments | None], run: Any) -> None:
        super().__init__(run, pattern, keyword)
        self._read = read

    def compile(self) -> "_OurMatcher":
        return self

    def matches(self, step_text: str) -> bool:
        """Asked when a project defines a step. None is ambiguous: `read` settles who gets a text."""
        return False

    def match(self, text: str) -> Any:
        if self.is_silent or (found := self._read(text)) is None:
            return None
        return Match(self.func, [Argument(*span, text[slice(*span)], value, name) for name, span, value in found])


def register_step(
    keyword: str, pattern: str, read: Callable[[str], Arguments | None], run: Callable[..., None]
) -> None:
    """Ahead of the project's own steps."""
    the_step_registry.steps[keyword].insert(0, _OurMatcher(keyword, pattern, read, run))


def project_has_step(keyword: str, text: str) -> bool:
    steps = (*the_step_registry.steps[keyword], *the_step_registry.steps["step"])
    return any(step.match(text) for step in steps if type(step) is not _OurMatcher)


def withhold_our_steps(is_withheld: bool) -> None:
    """behave asks a matcher about a text, and does not say of which scenario."""
    _OurMatcher.is_silent = is_withheld


def on_failed_assertion(context: Any, instead: Callable[[], None]) -> None:
    """For the rest of the scenario, in every step, a project's own too, call this where an assertion fails.

    That has to happen inside the step: once behave has seen the failure, the run exits 1 whatever hooks do.
    """
    registry = context._runner.step_registry
    find_match = registry.find_match

    class Excused(Match):  # type: ignore[misc]
        def run(self, context: Any) -> None:
            try:
                super().run(context)
            except AssertionError:
                instead()

    def find_excused(step: Any) -> Any:
        match = find_match(step)
        return Excused(match.func, match.arguments) if type(match) is Match else match

    registry.find_match = find_excused
    context.add_cleanup(vars(registry).pop, "find_match")


def keep_features(context: Any, is_wanted: Callable[[Any], bool]) -> None:
    features = context._runner.features
    features[:] = filter(is_wanted, features)


def keep_lines(container: Any, lines: Collection[int]) -> Any:
    """Drop the other scenarios before behave builds them: a deselected row costs half as much as one that runs."""
    kept = []
    for item in container.run_items:
        if isinstance(item, Rule):
            wanted = bool(keep_lines(item, lines).run_items)
        elif isinstance(item, ScenarioOutline):
            tables = [examples.table for examples in item.examples if examples.table]
            for table in tables:
                table.rows = [row for row in table.rows if row.line in lines]
            wanted = any(table.rows for table in tables)
        else:
            wanted = item.line in lines
        if wanted:
            kept.append(item)
    container.run_items = kept
    container.scenarios = [item for item in kept if not isinstance(item, Rule)]
    return container


def add_sibling(scenario: Any, name: str, tags: Iterable[str], then: str) -> Any:
    """A further scenario of one step, which behave runs at the end of the feature."""
    step = Step(scenario.filename, scenario.line, "Then", "then", then)
    sibling = Scenario(scenario.filename, scenario.line, "Scenario", name, sorted(tags), [step])
    scenario.feature.add_scenario(sibling)
    sibling.use_background = False
    return sibling
