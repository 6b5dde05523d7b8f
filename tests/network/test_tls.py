"""Agents that insist on TLS, with their broker and with a stub."""

import ssl
from pathlib import Path

import certifi
import pytest

from simmatrix_bdd import CannotTell, ContractError, SimFleet
from simmatrix_bdd.network.authority import Authority
from tests.support.projects import TOY, Project
from tests.support.rig import ALL, need_backend

FLEET = TOY / "vault"


def vaults(folder, **ways):
    """One agent for each way to connect, with its further variables."""
    keys = {"consumes": "orders", "needs": "bank", "python": "vault:main", "service": "vault"}
    agents = {way: keys | {"produces": f"charged.{way}", "env": {"WAY": way} | env} for way, env in ways.items()}
    return Project.toy(
        folder,
        agents,
        pythonpath=str(FLEET),
        env={"BUS": "{{ nats_url }}", "BANK": "{{ stub_tls.bank }}"},
        signal={"subject": "orders", "payload": {"id": "{{ id }}", "note": "{{ 'x' * 100000 }}"}},
        bus={"quiet": "200ms"},
        database={},
        stubs={"bank": {"routes": {"POST /charges": {"text": "{{ input }}"}}}},
        docker={"compose": str(FLEET / "compose.yml"), "broker": "the_bus"},
    )


def reports(project, backend):
    need_backend(backend)
    with SimFleet(project.contract, backend=backend) as fleet:
        fleet.signal()
        fleet.verify()
        return {each.subject.removeprefix("charged."): each.json() for each in fleet.snapshot.messages}


@pytest.mark.parametrize("backend", ALL)
def test_every_way_to_ask_for_tls_works_beside_plain_connections(tmp_path, backend):
    project = vaults(
        tmp_path,
        context={},
        scheme={} if backend == "docker" else {"AIOHTTP": "yes"},
        first={"CA": "{{ ca_file }}"},
        plain={"BANK": "{{ stub.bank }}", "SSL_CERT_FILE": "/its/own.pem"},
    )
    found = reports(project, backend)
    assert {way: report["answer"] for way, report in found.items()} == dict.fromkeys(project.contract.agents, 300_000)
    assert found["plain"]["trusts"] == "/its/own.pem"
    assert Path(found["context"]["trusts"]).name == "ca.pem"


@pytest.mark.parametrize(
    ("way", "env", "server"),
    [
        ("pinned", {}, "its broker"),
        ("scheme", {"NODE_EXTRA_CA_CERTS": "/its/own.pem"}, "its broker"),
        ("plain", {"SSL_CERT_FILE": certifi.where()}, "the stub bank"),
    ],
)
@pytest.mark.parametrize("backend", ["process"])
def test_an_agent_that_trusts_only_others_is_not_blamed(tmp_path, backend, way, env, server):
    with pytest.raises(CannotTell, match=rf"{way}-1 and {server} did not agree on TLS.*ca_file"):
        reports(vaults(tmp_path, **{way: env}), backend)


@pytest.mark.parametrize("backend", ["in-process", "process"])
def test_an_agent_that_uses_tls_is_still_blamed_for_its_own_defect_and_no_file_is_left(tmp_path, backend):
    need_backend(backend)
    project = vaults(tmp_path, context={}).edit("simmatrix.yaml", "POST /charges", "POST /payments")
    (tmp_path / "temp").mkdir()
    project.feature("Scenario: one\n  When one signal is sent\n")
    done = project.behave(f"-Dbackend={backend}", env={"TMPDIR": str(tmp_path / "temp")})
    assert "context-1 called POST /charges on the stub bank, which has no such route" in done.out
    assert "1 failed" in done.out
    assert list((tmp_path / "temp").iterdir()) == []


def test_agents_keep_the_authorities_that_they_would_have_had_and_workers_share_one(tmp_path, monkeypatch):
    (tmp_path / "other").mkdir()
    company = Authority(tmp_path / "other", []).ca_file.with_name("authority.pem")
    monkeypatch.setenv("SSL_CERT_FILE", certifi.where())
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(company))
    authority = Authority(tmp_path, [])

    def trusted(file):
        return set(ssl.create_default_context(cafile=file).get_ca_certs(binary_form=True))

    own = {ssl.PEM_cert_to_DER_cert(authority.certificate)}
    assert trusted(authority.variables["SSL_CERT_FILE"]) == own | trusted(certifi.where())
    assert trusted(authority.variables["REQUESTS_CA_BUNDLE"]) == own | trusted(company)
    assert Authority(tmp_path, []).certificate == authority.certificate != company.read_text()


def test_a_misspelt_stub_is_named(tmp_path):
    with pytest.raises(ContractError, match=r'unknown stub "bnak" in "stub_tls\.bnak"'):
        _ = vaults(tmp_path, plain={"BANK": "{{ stub_tls.bnak }}"}).contract
