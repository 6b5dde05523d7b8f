import sys
from itertools import combinations, product

import pytest

from simmatrix_bdd.predict.frontier import frontier
from simmatrix_bdd.predict.rows import Rows, row_of
from simmatrix_bdd.predict.sample import select_rows
from tests.support.projects import Project


def fleet(folder, size, max_rows, topology=True, **keys):
    agents = {f"a{i}": {"consumes": "sound", "produces": f"out.{i}"} for i in range(1, size)}
    agents["a0"] = {"consumes": "go", "produces": "sound", "instances": [1, 2, 4], "can_fail": size == 3}
    agents["a1"]["instances"] = [2, 1]
    return Project.toy(folder, agents, matrix={"max_rows": max_rows, "topology": topology}, **keys)


def values(row):
    layout = "one" if len(row.hosts) < 2 else "each" if all(len(host) == 1 for host in row.hosts) else "mixed"
    return sorted([*((name, 0) for name in row.down), *row.instances, ("layout", layout), ("signal", row.signal)])


def seen(rows, strength):
    return {chosen for row in rows for chosen in combinations(values(row), strength)}


@pytest.mark.parametrize(
    ("size", "max_rows", "topology", "strength"),
    [(3, 117, True, 3), (6, 300, True, 3), (6, 40, True, 2), (8, 200, False, 3)],
)
def test_the_sample_has_every_combination_that_the_matrix_has(tmp_path, size, max_rows, topology, strength):
    contract = fleet(tmp_path, size, max_rows, topology, signals={"odd": {"dropped_by": "a2"}}).contract
    everything, sample = list(Rows(contract)), select_rows(contract)
    assert sample.strength == strength
    assert len(set(sample.rows)) == len(sample.rows) <= max_rows
    assert set(sample.rows) <= set(everything)
    assert {row for case in frontier(contract) if (row := row_of(case))} <= set(sample.rows)
    assert seen(sample.rows, strength) == seen(everything, strength)
    assert seen(sample.rows[:-1], strength) != seen(everything, strength)


def test_thirty_agents_get_every_triple_and_pairs_meet_on_mixed_hosts(tmp_path):
    contract = fleet(tmp_path, 30, 2000).contract
    sample = select_rows(contract)
    axes = {name: [*agent.instances, *[0] * agent.can_fail] for name, agent in contract.agents.items()}
    axes |= {"layout": ["one", "each", "mixed"], "signal": [""]}
    axes = [[(name, value) for value in own] for name, own in sorted(axes.items())]
    assert seen(sample.rows, 3) == {triple for three in combinations(axes, 3) for triple in product(*three)}
    mixed = [row for row in sample.rows if ("layout", "mixed") in values(row)]
    met = {pair for row in mixed for host in row.hosts for pair in combinations(host, 2)}
    assert len(met) == 30 * 29 // 2


def test_a_sample_too_small_for_every_pair_says_so(tmp_path):
    project = fleet(tmp_path, 6, 12).generate()
    assert len(select_rows(project.contract).rows) == 12
    assert "The other pairs are left out" in project.read("features/matrix/none_down.feature")


def test_the_files_do_not_depend_on_the_hash_seed(tmp_path):
    project = fleet(tmp_path, 7, 300).generate()
    assert "every triple" in project.read("features/matrix/one_down.feature")
    for seed in ("1", "2"):
        done = project.run(sys.executable, "-m", "simmatrix_bdd", "generate", "--check", env={"PYTHONHASHSEED": seed})
        assert done.code == 0, done.out
