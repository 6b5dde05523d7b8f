import json

import pytest
from jinja2.sandbox import ImmutableSandboxedEnvironment

from simmatrix_bdd import ContractError
from simmatrix_bdd.contract.placeholders import PlaceholderError, check_cost, fill_json, fill_text, names_in
from tests.support.projects import Project

AGENTS = {"a": {"consumes": "go", "produces": "out"}}
VALUES = {
    "seq": 7,
    "id": "c0ffee",
    "env": {"PORT": "4222"},
    "input": {"name": "ada l", "price": 2.567, "rows": [{"n": n, "tag": f"t{n % 3}"} for n in range(1000)]},
}


# NINE is 9: written out, or computed from a value.
RUNAWAYS = [
    ("{{ NINE ** (9 ** 9) }}", '"**" makes too large a number'),
    ("{{ (0 - NINE) ** (9 ** 9) }}", '"**" makes too large a number'),
    ("{{ 'x' * NINE ** 10 }}", '"*" makes too long'),
    ("{{ NINE ** 10 * [0] }}", '"*" makes too long'),
    ("{{ range(NINE ** 9) | list }}", "Range too big"),
    ("{% for a in range(NINE ** 9) %}x{% endfor %}", "Range too big"),
]
runaways = pytest.mark.parametrize(("text", "cause"), RUNAWAYS, ids=[text[:60] for text, _ in RUNAWAYS])


def refusal(action):
    with pytest.raises(PlaceholderError) as raised:
        action()
    return str(raised.value)


@runaways
def test_a_constant_runaway_is_refused_ahead(text, cause):
    text = text.replace("NINE", "9")
    said = refusal(lambda: (names_in(text), check_cost(text)))
    assert text in said
    assert cause in said.replace(text, "")


@runaways
def test_any_other_is_refused_when_it_is_filled_in(text, cause):
    text = text.replace("NINE", "(seq + 2)")
    said = refusal(lambda: fill_json(text, VALUES))
    assert text in said
    assert cause in said.replace(text, "")


@pytest.mark.parametrize(
    "text",
    [
        "{{ 2 ** 64 + seq }} {{ 2 ** -1 }} {{ 1 ** (9 ** 9) }} {{ 7 // 2 - 7 % 2 / 4 }} {{ '-' * 40 }} {{ 2 * [1] }}",
        "{{ '%05d %s %%' % (seq, id) }} {{ '%(a).2f' % {'a': 1} }} {{ '%*d' | format(4, seq) }}",
        "{{ '{:>{}} {x!r}'.format(seq, 5, x=id) }} {{ '{name}'.format_map(input) }} {{ ('{}' | safe).format('<') }}",
        "{{ id | center(12) }}{{ id.zfill(9) }}{{ 'a\nb' | indent(2, first=true) }}{{ id.ljust(8, '.') }}",
        "{{ input.price | round(2) }} {{ input.price | round(1, 'floor') }} {{ env.get('X', 1) }} {{ env.PORT | int }}",
        "{{ input.rows | map(attribute='n') | select('odd') | sum }} {{ input.rows | join(',', attribute='tag') }}",
        "{{ input.rows | groupby('tag') | map('first') | list }} {{ (input.rows | sort(attribute='tag'))[:2] }}",
        "{{ input | tojson }} {{ input | tojson(indent=2) }} {{ input.rows[:3] | pprint }} {{ 'name' in input }}",
        "{% for row in input.rows if row.n %}{{ loop.index }}/{{ input.rows | length }}:{{ row.n + 1 }}{% endfor %}",
        "{% for a in range(100) %}{% for b in range(100) %}{{ a * b }}{% endfor %}{% else %}none{% endfor %}",
        "{% set n = namespace(l=[]) %}{% for r in input.rows %}{% set n.l = n.l + [r.n] %}{% endfor %}{{ n.l }}",
        "{% macro f(n) %}{{ n }}{% if n %}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(seq) }}",
        "{% macro f() %}<{{ caller(1) }}>{% endmacro %}{% call(x) f() %}{{ x }}{% endcall %}",
        "{% for a in [[1], 2] recursive %}{{ loop(a) if a is iterable else loop.cycle(a) }}{% endfor %}",
        "{{ range(7) | batch(3, 0) | list }} {{ range(7) | slice(3) | list }} {{ lipsum(2) is string }}",
        "{{ '-'.join(input.name.split() | map('upper')) }} {{ input.name | replace('a', 'o') | title | wordwrap(3) }}",
        "{{ nope | default('d') }} {{ nope is defined }} {{ 1 < seq <= 7 }} {{ id[1:3] ~ seq }} {{ id.encode() }}",
        "{% filter upper %}{{ id }}{% endfilter %}{% autoescape true %}<{{ '<' ~ id }}{% endautoescape %}",
        "{% raw %}{{ 9 ** (9 ** 9) }}{% endraw %}",
    ],
)
def test_a_reasonable_placeholder_gives_what_plain_jinja_gives(text):
    check_cost(text)
    assert fill_text(text, VALUES) == ImmutableSandboxedEnvironment().from_string(text).render(VALUES)


def test_a_message_as_large_as_nats_allows_can_be_passed_on():
    rows = [{"n": n} for n in range(75_000)]
    assert len(json.dumps(rows)) > 1_000_000
    assert fill_json("{{ input.rows }}", {"input": {"rows": rows}}) == rows


@pytest.mark.parametrize("text", ["{{ id }}-{{ 9 ** (9 ** 9) }}", "{{ seq + 9 ** (9 ** 9) }}"])
def test_a_constant_part_is_enough_to_refuse_the_contract(tmp_path, text):
    project = Project.toy(tmp_path, AGENTS, signal={"subject": "go", "payload": text})
    with pytest.raises(ContractError, match="too large a number"):
        project.generate()


def test_check_names_the_placeholder_and_the_cause(tmp_path):
    project = Project.toy(tmp_path, AGENTS, env={"N": "{{ 9 ** (9 ** 9) }}"})
    done = project.simmatrix("check")
    assert done.code == 2
    assert '"{{ 9 ** (9 ** 9) }}": "**" makes too large a number' in done.out
    assert project.edit("simmatrix.yaml", "(9 ** 9)", "9").simmatrix("check").code == 0


def test_a_stand_in_that_runs_away_in_process_ends_its_case(tmp_path):
    agents = {"a": AGENTS["a"] | {"stand_in": {"payload": "{{ (input.id | length) ** (9 ** 9) }}"}}}
    done = Project.toy(tmp_path, agents).generate().behave("--tags=@healthy")
    assert done.code == 1
    assert '"**" makes too large a number' in done.out
