"""The values that `vary` allows, and how a step writes them."""

from decimal import Decimal

from hypothesis import given, strategies

from simmatrix_bdd.contract.fields import ABSENT, with_field
from simmatrix_bdd.explore.drawn.values import Values
from simmatrix_bdd.scenario.journey import read_values, write_values

PRICE = {"type": "number", "minimum": 0.01, "maximum": 999, "multipleOf": 0.01}
JSON = strategies.recursive(
    strategies.none() | strategies.integers() | strategies.floats(allow_nan=False) | strategies.text(),
    lambda inner: strategies.lists(inner) | strategies.dictionaries(strategies.text(), inner),
    max_leaves=4,
)


def test_a_multiple_is_exact_in_decimal_at_any_depth():
    lines = Values({"type": "array", "minItems": 1, "items": {"anyOf": [PRICE]}}).drawn(50, 1)
    prices = [*Values(PRICE).drawn(100, 1), *(price for line in lines for price in line)]
    assert len(set(prices)) > 50
    assert [price for price in prices if Decimal(str(price)) % Decimal("0.01") or not 0 < price <= 999] == []


def test_edges_are_those_that_the_schema_allows():
    assert {19.99, 0.01, 999} <= set(edges := Values(PRICE).edges([5.0]))
    assert not {0, 1000, 1.005, None, ABSENT} & set(edges)
    assert {ABSENT, None, "a.b", "*", "ééé"} <= set(Values({"type": ["string", "null"], "maxLength": 3}).edges(["x"]))
    assert Values({"type": "string", "format": "date"}).edges(["2020-01-01"]) == []


def test_a_seed_gives_the_same_values_and_another_gives_others():
    values = Values({"type": "string"})
    assert values.drawn(30, 1) == values.drawn(30, 1) != values.drawn(30, 2)


def test_a_failing_value_gets_simpler_and_still_fails():
    assert Values({"type": "integer", "minimum": 1, "maximum": 300}).simplest(300, lambda n: n > 17, 60) == 18
    assert Values({"type": "string"}).simplest("Zoë Müller", lambda text: "Müller" in text, 30) == "Zoë Müller"


@given(JSON)
def test_any_value_reads_back_from_one_printable_line(value):
    text = write_values({"a.b": value, "c": ABSENT})
    assert all(line.isprintable() for line in text.split("\n"))
    assert read_values(text) == {"a.b": value, "c": ABSENT}


def test_a_path_leads_into_objects_and_lists_and_a_key_may_have_a_dot():
    payload = {"a": [{"b": 1, "c": 2}], "x.y": 3}
    assert with_field(with_field(payload, "a.0.b", ABSENT), "x.y", 4) == {"a": [{"c": 2}], "x.y": 4}
    assert payload == {"a": [{"b": 1, "c": 2}], "x.y": 3}
