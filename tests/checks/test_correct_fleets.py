"""A correct fleet passes every claim that it meets. SIMMATRIX_TESTS_SEEDS=20 tries that many seeds."""

import os

import pytest

from simmatrix_bdd.errors import FleetFailure, Skip
from tests.fleets.value_fleets import FLEETS, ON_POSTGRES, PAYMENTS, Fleet, agent, tried
from tests.support.postgres import postgres_url  # noqa: F401
from tests.support.rig import need_backend

SEEDS = range(int(os.environ.get("SIMMATRIX_TESTS_SEEDS", "1")))


def verdict(contract, name, claim, seed, backend):
    try:
        return "held" if tried(contract, name, claim, seed, backend).tried else "empty", ""
    except FleetFailure as failure:
        return "broken" if "does not survive" in str(failure) else "no verdict", str(failure)
    except Skip as reason:
        return "untried", str(reason)


def wrong_verdicts(fleet, contract, seed):
    for name in (name for name, keys in fleet.agents.items() if keys.get("can_fail", True)):
        due = dict.fromkeys(fleet.claims, "held")
        due |= dict.fromkeys(fleet.unmet.get(name, "").split(), "broken")
        due |= dict.fromkeys(fleet.untried.get(name, "").split(), "untried")
        for claim in fleet.claims:
            found, text = verdict(contract, name, claim, seed, fleet.backend)
            if found != due[claim]:
                yield f"{claim} of {name}: {found}, wanted {due[claim]}\n{text}"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("name", "backend"), [(name, fleet.backend) for name, fleet in FLEETS.items()])
def test_each_claim_gets_the_verdict_that_it_deserves(tmp_path, name, backend, seed):
    need_backend(backend)
    wrong = list(wrong_verdicts(FLEETS[name], FLEETS[name].contract(tmp_path), seed))
    assert not wrong, "\n\n".join(wrong)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_claim_holds_on_postgres(tmp_path, postgres_url, seed):  # noqa: F811
    wrong = list(wrong_verdicts(ON_POSTGRES, ON_POSTGRES.contract(tmp_path, server=postgres_url), seed))
    assert not wrong, "\n\n".join(wrong)


@pytest.mark.parametrize("backend", ["process"])
def test_a_flush_covers_the_publish_before_it_though_its_ping_leaves_first(tmp_path, backend):
    need_backend(backend)
    contract = Fleet(PAYMENTS, {"payer": agent("keyed:busy", "go", "paid")}).contract(tmp_path)
    assert verdict(contract, "payer", "crashes", 0, backend) == ("held", "")
