import json
import time
import tracemalloc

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


def doubled(start, step):
    return f"{{% set a = {start} %}}" + f"{{% set a = {step} %}}" * 60


# NINE is 9: written out, or computed from a value.
RUNAWAYS = [
    ("{{ NINE ** (9 ** 9) }}", '"**"'),
    ("{{ 'x' * NINE ** 10 }}", '"*"'),
    ("{{ NINE ** 10 * [0] }}", '"*"'),
    ("{{ [[[0] * 999] * 999] * NINE * 99 }}", "the value"),
    ("{{ '%*d' % (NINE ** 9, 1) }}", '"%"'),
    ("{{ '%.999999999f' % NINE }}", '"%"'),
    ("{{ '%((a))999999999s' % {'(a)': NINE} }}", '"%"'),
    ("{{ '%(a)s' * 9000 % {'a': 'x' * NINE ** 6} }}", '"%"'),
    ("{{ '%999999999d' | format(NINE) }}", '"format"'),
    ("{{ '%999999999d' is divisibleby(NINE) }}", '"divisibleby"'),
    ("{{ '{:999999999}'.format(NINE) }}", '"format"'),
    ("{{ '{:{}}'.format(1, NINE ** 9) }}", '"format"'),
    ("{{ '{a:{b}}'.format_map({'a': 1, 'b': NINE ** 9}) }}", '"format"'),
    ("{{ ('{0}' * 9999).format('x' * NINE ** 6) }}", '"format"'),
    *((f"{{{{ 'x' | {name}(NINE ** 9) }}}}", f'"{name}"') for name in ("center", "indent", "slice")),
    *((f"{{{{ 'x'.{name}(NINE ** 9) }}}}", f'"{name}"') for name in ("center", "ljust", "rjust", "zfill")),
    ("{{ ('x' | safe).ljust(NINE ** 9) }}", '"ljust"'),
    ("{{ ['x'] | map('center', width=NINE ** 9) | list }}", '"center"'),
    ("{% filter center(NINE ** 9) %}x{% endfilter %}", '"center"'),
    ("{{ '\t'.expandtabs(NINE ** 9) }}", '"expandtabs"'),
    ("{{ (1).to_bytes(NINE ** 9, 'big') }}", '"to_bytes"'),
    ("{{ [1] | batch(NINE ** 9, 0) | list }}", '"batch"'),
    ("{{ 1 | round(-(NINE ** 9)) }}", '"round"'),
    ("{{ 1.5 | round(NINE ** 9, 'ceil') }}", '"round"'),
    ("{{ lipsum(NINE ** 9) }}", '"lipsum"'),
    ("{{ lipsum(1, max=NINE ** 9) }}", '"lipsum"'),
    ("{{ [[1]] | tojson(NINE ** 9) }}", '"tojson"'),
    ("{{ ('x' * 99999) | replace('x', 'y' * NINE ** 5) }}", '"replace"'),
    ("{{ ('x' * 99999).replace('', 'y' * NINE ** 5) }}", '"replace"'),
    ("{{ ('x' * 99999).translate({120: 'y' * NINE ** 5}) }}", '"translate"'),
    ("{{ range(9999) | map('string') | join('y' * NINE ** 6) }}", '"join"'),
    ("{{ ('y' * NINE ** 6).join('x' * 9999) }}", '"join"'),
    ("{{ ('x' * NINE ** 5) | wordwrap(1) }}", '"wordwrap"'),
    ("{{ ([[0]] * NINE ** 5) | sum(start=[]) }}", '"sum"'),
    ("{{ ('x' * NINE ** 7) | list }}", '"list"'),
    ("{{ range(NINE ** 9) | list }}", '"range"'),
    ("{% for a in range(NINE ** 4) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "too much work"),
    ("{% set r = 'x' * NINE ** 5 %}{% for a in r %}{% for b in r if false %}{% endfor %}{% endfor %}", "the loop"),
    ("{% for a in range(NINE ** 5) %}" + "x" * 9999 + "{% endfor %}", "the loop"),
    ("{% set r = [0] * NINE ** 5 %}{% for a in r %}{{ 1 in r }}{% endfor %}", "the comparison"),
    ("{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(NINE * 5) }}", "too much"),
    ("{% macro f(n) %}{{ f(n) }}{% endmacro %}{{ f(NINE) }}", "calls itself"),
    ("{% for a in [NINE] recursive %}{{ loop([a]) }}{% endfor %}", "calls itself"),
    (doubled("NINE | string", "a ~ a"), "the text"),
    (doubled("[NINE]", "a + a"), '"+"'),
    (doubled("NINE", "a * a"), '"*"'),
    (doubled("NINE", "[a, a]") + "{{ a }}", "the text"),
    (doubled("NINE", "(a, a)") + "{{ {a: 1} | length }}", "the key"),
    (doubled("NINE", "[a, a]") + "{% set n = namespace() %}{% set n.a = a %}{{ n }}", "the text"),
    ("{% set a = NINE %}" + "{% set a %}{{ a }}{{ a }}{% endset %}" * 60, "the text"),
]
runaways = pytest.mark.parametrize(("text", "cause"), RUNAWAYS, ids=[text[:60] for text, _ in RUNAWAYS])


def refusal(action):
    began = time.process_time()
    with pytest.raises(PlaceholderError) as raised:
        action()
    assert time.process_time() - began < 1
    return str(raised.value)


@runaways
def test_a_constant_runaway_is_refused_ahead(text, cause):
    text = text.replace("NINE", "9")
    said = refusal(lambda: (names_in(text), check_cost(text)))
    assert text in said
    assert cause.replace("the value", "too much") in said.replace(text, "")


@runaways
def test_any_other_is_refused_when_it_is_filled_in(text, cause):
    text = text.replace("NINE", "(seq + 2)")
    said = refusal(lambda: fill_json(text, VALUES))
    assert text in said
    assert cause in said.replace(text, "")


def test_the_memory_is_never_taken():
    tracemalloc.start()
    try:
        refusal(lambda: fill_text("{{ 'x'.ljust(seq ** 10) }}", VALUES))
        assert tracemalloc.get_traced_memory()[1] < 5_000_000
    finally:
        tracemalloc.stop()


def test_a_payload_has_one_allowance_and_the_next_a_new_one():
    megabyte = "{{ 'x' * 1000000 }}"
    assert "too much" in refusal(lambda: fill_json([megabyte] * 100, VALUES))
    assert fill_json([megabyte], VALUES) == ["x" * 1_000_000]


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
