"""`discover` on examples/orders, given only how to start it and its signals."""

import json
import shutil

from ruamel.yaml import YAML

from simmatrix_bdd import frontier
from simmatrix_bdd.discover.discovery import discover_contract
from simmatrix_bdd.predict.flow import flow_of
from tests.discover.test_discover import RUNNING
from tests.fleets.kiosks import assert_all_hold
from tests.support.projects import ROOT, Project


def skeleton_of(keys):
    skeleton = {key: keys[key] for key in ("version", "fleet", "env", "signal", "bus", "stubs")}
    skeleton["signals"] = {name: {"payload": signal["payload"]} for name, signal in keys["signals"].items()}
    skeleton["databases"] = {name: {"schema": store["schema"]} for name, store in keys["databases"].items()}
    skeleton["agents"] = {name: {k: a[k] for k in RUNNING if k in a} for name, a in keys["agents"].items()}
    return skeleton


def outline(contract):
    """What the fleet hears, says and needs, and who stores, however that is split into handlers."""
    return {
        name: (
            {entry for handler in handlers for entry in handler.consumes},
            {(product.subject, product.is_fallback) for handler in handlers for product in handler.products},
            {need for handler in handlers for need in handler.needs},
            {entry for handler in handlers if handler.stores for entry in handler.consumes},
        )
        for name, handlers in flow_of(contract).handlers_of.items()
    }


def test_the_whole_frontier_passes_with_no_line_edited(tmp_path, nats_server):
    folder = shutil.copytree(ROOT / "examples/orders", tmp_path / "orders", ignore=shutil.ignore_patterns("features"))
    project = Project(folder)
    original = project.contract
    project.write("simmatrix.yaml", json.dumps(skeleton_of(YAML(typ="safe").load(project.read("simmatrix.yaml")))))
    found = discover_contract(original.file, None, 1, claims=False)
    assert found.trouble is None, found.text
    contract = project.write("simmatrix.yaml", found.text).contract
    assert outline(contract) == outline(original), found.text
    assert len(assert_all_hold(project.generate(), "--tags", "@ci")) >= len(frontier(contract))
