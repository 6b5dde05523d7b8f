import codecs

import pytest

from simmatrix_bdd import ContractError, load_contract
from simmatrix_bdd.contract import limits
from simmatrix_bdd.contract.placeholders import PlaceholderError, fill_json
from simmatrix_bdd.features.render import Renderer
from tests.support.projects import Project

BASE = """\
version: 1
fleet: shop
description: Café orders
signal: {subject: shop.in}
database:
  queries: {records: "SELECT id, type FROM t"}
agents:
  intake:
    consumes: shop.in
    produces: shop.taken
    python: shop:intake
  billing:
    consumes: shop.taken
    produces: shop.billed
    stores: true
    python: shop:billing
"""
CORRELATED = BASE.replace("records:", "entities: a, evidence: b, records:")


def load(tmp_path, content):
    file = tmp_path / "simmatrix.yaml"
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_contract(file)


def problems(tmp_path, content):
    with pytest.raises(ContractError) as caught:
        load(tmp_path, content)
    return [line.removeprefix(f"{tmp_path}/simmatrix.yaml") for line in str(caught.value).splitlines()]


def agent(text):
    return BASE + "".join(f"    {line}\n" for line in text.splitlines())


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (BASE.replace("stores:", "store:"), 15, ['unknown key "store"', 'did you mean "stores"']),
        (BASE.replace("produces: shop.taken", "produce: shop.taken"), 10, ['did you mean "produces"']),
        (BASE.replace("agents:", "agnets:"), 7, ['did you mean "agents"']),
        (BASE.replace("consumes: shop.taken", "consumes: shop.takn"), 13, ['"shop.takn"', 'mean "shop.taken"']),
        (BASE.replace("shop.billed", "shop.>"), 14, ['"shop.>"', "*"]),
        (BASE.replace("shop.billed", "shop.in"), 10, ["cycle", "intake -> billing -> intake"]),
        (BASE.replace("version: 1", "version: 2"), 1, ["got 2", "wanted 1"]),
        (BASE.replace("signal: {subject: shop.in}\n", ""), 1, ["signal", "required"]),
        (BASE.replace("{subject: shop.in}", "{}"), 4, ["signal", "subject", "agent"]),
        (BASE.replace("stores: true", "stores: yes"), 15, ['"yes"', "true or false"]),
        (BASE.replace("records:", "other:"), 6, ['needs the query "records"']),
        (BASE.replace("  billing:", "  none:"), 12, ['"none"']),
        (BASE.replace("  billing:", "  agents:"), 12, ["whole fleet"]),
        (BASE.replace("  billing:", "  intake-2:"), 12, ["instance of intake"]),
        (BASE.replace("  billing:", "  a|b:"), 12, ['"a|b"', "Gherkin table"]),
        (BASE.replace("shop:billing", "shop.py"), 16, ['"shop.py"', "module:function"]),
        (BASE.replace("fleet: ", "fleet:\u00a0"), 2, ["no-break space"]),
        (BASE.replace("version: 1", 'version: "1"'), 1, ["without quotes"]),
        (BASE.replace("    stores", "\tstores"), 15, ["a tab"]),
        (BASE.replace("consumes: shop.taken", "consumes: [shop.taken"), 14, ["not valid YAML"]),
        (BASE.replace("consumes: shop.taken", "consumes: [shop.taken, '*.taken']"), 13, ["overlap"]),
        (BASE.replace("consumes: shop.taken", "consumes: '*.taken'\n    trigger: all"), 13, ["wildcard"]),
        (BASE + "backend: proces\n", 17, ['did you mean "process"']),
        (BASE + "bus: {timeout: 30}\n", 17, ["got 30", "with a unit"]),
        (BASE + "bus: {ignore: shop.billed}\n", 14, ["bus.ignore"]),
        (BASE + "pending: [{down: biling, reason: why}]\n", 17, ['did you mean "billing"']),
        (BASE + "pending: [{down: billing}]\n", 17, ["reason", "required"]),
        (BASE + "env: {A: '{{ nats_ur }}'}\n", 17, ['did you mean "nats_url"']),
        (BASE + "env: {A: '{{ oops'}\n", 17, ["not a valid template"]),
        (BASE + "env:\n  A: {{ nats_url }}\n", 18, ["needs quotes"]),
        (BASE + "pythonpath: nowhere\n", 17, ['no folder "nowhere"']),
        (BASE + "faults: [droped]\n", 17, ['did you mean "dropped"']),
        (BASE + "validators: [{use: latency, setings: {}}]\n", 17, ['did you mean "settings"']),
        (BASE + "fleet: again\n", 17, ['duplicate key "fleet"', "line 2"]),
        (BASE + "x-a: &a {b: 1}\nx-b: {<<: *a, c: 1, c: 2}\n", 18, ['duplicate key "c"']),
        (agent("instances: [1, 0]"), 17, ["got 0", "at least 1"]),
        (agent("instances: [1, 100000]"), 17, ["100000", f"limit of {limits.INSTANCES}"]),
        (agent("needs: intake"), 17, ["answers no requests"]),
        (agent("durable: true"), 17, ["bus.jetstream"]),
        (agent("command: node index.js"), 17, ["[node, index.js]"]),
        (agent("ready_log: '('"), 17, ["regular expression"]),
        (CORRELATED + "    window: 1s\n    instances: [1, 2]\n", 18, ["correlator runs once"]),
        (CORRELATED + "    window: 1s\n  late: {consumes: shop.billed, trigger: any}\n", 18, ["after the correlator"]),
        (CORRELATED + "    window: 1\n    env: {W: '{{ window }}'}\n", 17, ["with a unit"]),
        ("version: 1\nfleet: f\nsignal: {subject: a}\nagents: {x: {consumes: a}}\n", 4, ["nothing to assert"]),
        (BASE + 'features: "a\\0"\n', 17, ["no printable character"]),
        ("", 1, ["empty"]),
        ("- a list\n", 1, ["a mapping"]),
        (BASE.encode("latin-1"), 3, ["UTF-8"]),
        (BASE + "x-deep: " + "[" * 5000, 17, ["nested deeper"]),
        (BASE + "x-loop: &a [*a]\n", 17, ["without end"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_one_mistake_gives_one_message_with_its_line(tmp_path, content, line, words):
    (message,) = problems(tmp_path, content)
    assert message.startswith(f":{line}: ")
    assert [word for word in words if word not in message] == []


def test_mistakes_of_shape_and_of_meaning_come_together_and_nothing_is_written(tmp_path):
    text = BASE.replace("stores:", "store:").replace("consumes: shop.taken", "consumes: shop.takn")
    project = Project(tmp_path).write(
        "simmatrix.yaml", text + "bus: {quiet: fast}\npending: {down: intak, reason: r}\n"
    )
    done = project.simmatrix("generate")
    assert done.code == 2
    assert [line.split(":")[1] for line in done.out.splitlines()] == ["13", "15", "17", "18"]
    assert [path.name for path in tmp_path.iterdir()] == ["simmatrix.yaml"]


@pytest.mark.parametrize(
    ("content", "limit"),
    [
        (BASE + "#" * limits.FILE_BYTES, "KB"),
        (BASE + "".join(f"  a{i}x: {{consumes: shop.in}}\n" for i in range(limits.AGENTS)), "agents"),
        (BASE + "x-0: &a0 [1]\n" + "".join(f"x-{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)), "alias"),
    ],
    ids=["size", "agents", "aliases"],
)
def test_limits(tmp_path, content, limit):
    (message,) = problems(tmp_path, content)
    assert "limit" in message
    assert limit in message


MERGED = "x-common: &common\n  python: shop:billing  # shared\n  stores: true\n" + BASE.replace(
    "    stores: true\n    python: shop:billing\n", "    <<: *common\n"
)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + BASE.encode(),
        BASE.replace("\n", "\r\n"),
        BASE.encode("utf-16"),
        f"---\n# a comment\n{BASE}\n\n...\n",
        BASE.replace("consumes: shop.in", "consumes:\n      - shop.in") + "pending:\n",
        BASE.replace("Café orders", ">\n  Café\n  orders"),
        MERGED,
    ],
    ids=["bom", "crlf", "utf-16", "markers", "lists", "folded", "merge-keys"],
)
def test_a_contract_as_people_save_it_gives_the_same_features(tmp_path, saved):
    folder = tmp_path / "my fleet"
    folder.mkdir()
    assert Renderer(load(folder, saved)).all_files() == Renderer(load(tmp_path, BASE)).all_files()


@pytest.mark.parametrize("name", ["no", "on", "true", "007", "env", "command"])
def test_names_that_yaml_or_the_reader_might_take_for_something_else(tmp_path, name):
    contract = load(tmp_path, BASE.replace("  billing:", f"  {name}:") + f"pending: {{down: {name}, reason: r}}\n")
    assert contract.agents[name].stores is True
    assert contract.pending[0].down == (name,)


def test_variables_and_dates_stay_as_typed(tmp_path):
    text = BASE.replace("{subject: shop.in}", "{subject: shop.in, payload: {day: 2026-01-31, env: {n: 1}}}")
    contract = load(tmp_path, text + "env: {A: 1.10, B: true, C: 007}\n")
    assert contract.env == {"A": "1.10", "B": "true", "C": "007"}
    assert contract.signal.payload == {"day": "2026-01-31", "env": {"n": 1}}


def test_an_anchor_is_read_in_each_places_own_way(tmp_path):
    text = "x-c: &c {n: 3}\nenv: *c\n" + BASE.replace("{subject: shop.in}", "{subject: shop.in, payload: *c}")
    contract = load(tmp_path, text)
    assert (contract.env, contract.signal.payload) == ({"n": "3"}, {"n": 3})


def test_payload_placeholders_keep_types_and_prefer_keys():
    template = {"n": "{{ seq }}", "text": "#{{ seq }}", "deep": ["{{ input.items }}"], "two": "{{ seq }}{{ seq }}"}
    filled = fill_json(template, {"seq": 7, "input": {"items": [1, 2]}})
    assert filled == {"n": 7, "text": "#7", "deep": [[1, 2]], "two": "77"}


@pytest.mark.parametrize("text", ["{{ input.keys }}", "{{ env.UNSET }}", "{{ seq.__class__.__mro__ }}", "{{ nope }}"])
def test_unknown_and_unsafe_placeholders_are_errors(text):
    with pytest.raises(PlaceholderError, match="cannot fill in"):
        fill_json(text, {"seq": 1, "input": {}, "env": {}})
