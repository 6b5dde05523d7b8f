"""What the simulator keeps from case to case to save time, and what it lets go of. No agent can tell."""

import gc
import ssl

import certifi
import pytest

from simmatrix_bdd import SimFleet
from simmatrix_bdd.backends.simulator.processes import garbage
from tests.support.probes import probe_project, said

BUNDLE = f"import ssl\nBUNDLE = {certifi.where()!r}"


@pytest.mark.parametrize("arguments", ["cafile=BUNDLE", ""], ids=["named", "from SSL_CERT_FILE"])
def test_a_bundle_that_was_read_before_is_read_when_it_is_needed(tmp_path, arguments):
    handle = f"""
        for _ in range(2):
            context = ssl.create_default_context({arguments})
            await say([ssl.SSLContext.cert_store_stats(context)["x509"], len(context.get_ca_certs())])
    """
    project = probe_project(tmp_path, handle, top=BUNDLE, agent={"env": {"SSL_CERT_FILE": certifi.where()}})
    authorities = len(ssl.create_default_context(cafile=certifi.where()).get_ca_certs())
    first, second = said(project)
    assert first[1] == authorities
    assert second == [0, authorities]


def test_a_connection_has_the_bundle_and_what_was_added_to_it(tmp_path):
    handle = """
        for _ in range(2):
            context = ssl.create_default_context(cafile=BUNDLE)
            context.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="bank")
            await say(ssl.SSLContext.cert_store_stats(context)["x509"])
    """
    with_the_cases_own = ssl.create_default_context(cafile=certifi.where()).cert_store_stats()["x509"] + 1
    assert said(probe_project(tmp_path, handle, top=BUNDLE)) == [with_the_cases_own] * 2


def test_a_bundle_that_is_missing_or_has_been_spoiled_fails_at_once(tmp_path):
    handle = """
        import pathlib, shutil
        own = shutil.copy(BUNDLE, pathlib.Path(os.environ["DB"]).with_name("own.pem"))
        for change in (id, id, lambda file: file.write_text("x" * 100_000), pathlib.Path.unlink):
            change(own)
            try:
                await say(bool(ssl.create_default_context(cafile=own)))
            except OSError as error:
                await say(type(error).__name__)
    """
    assert said(probe_project(tmp_path, handle, top=BUNDLE)) == [True, True, "SSLError", "FileNotFoundError"]


def test_a_context_keeps_a_bundle_whose_file_has_gone(tmp_path):
    handle = """
        import shutil
        own = shutil.copy(BUNDLE, os.environ["DB"] + ".pem")
        contexts = [ssl.create_default_context(cafile=own) for _ in range(2)]
        os.remove(own)
        await say([len(context.get_ca_certs()) for context in contexts])
    """
    authorities = len(ssl.create_default_context(cafile=certifi.where()).get_ca_certs())
    assert said(probe_project(tmp_path, handle, top=BUNDLE)) == [[authorities] * 2]


def test_a_librarys_large_cache_does_not_keep_dead_instances_and_its_singleton_stays(tmp_path, monkeypatch):
    (tmp_path / "hoarder.py").write_text(
        "import functools\n"
        "remember = functools.lru_cache(4096)(lambda thing: None)\n"
        "the_one = functools.lru_cache(1)(lambda: object())\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(garbage, "_THOROUGH_EVERY", 2)
    top = "import hoarder\nclass Hoarded: pass\nfor _ in range(150): hoarder.remember(Hoarded())"
    contract = probe_project(tmp_path / "fleet", "await say(id(hoarder.the_one()))", top=top).contract
    singletons = set()
    for _ in range(6):
        with SimFleet(contract) as fleet:
            singletons.add(fleet.run().messages[0].json())
    assert sum(type(each).__name__ == "Hoarded" for each in gc.get_objects()) <= 150
    assert len(singletons) == 1
