"""The in-process backend. It keeps the stores' templates and the agents' compiled code for a whole run."""

import threading
from collections import defaultdict
from contextlib import ExitStack, closing

from ...bus.nats.memory.brokers import broker_name
from ...contract import Contract
from ...contract.limits import HOSTS
from ...contract.placeholders import names_in
from ...errors import CannotTell
from ...network.authority import Authority
from ..base import CaseSetup, fixed_broker_hosts
from ..cleanup import RunFolder
from ..redis_servers import RedisServers
from ..releases import Releases
from ..tested_pythons import require_tested_python
from .processes.modules import OwnModules
from .world import InProcessWorld, SharedByCases


class InProcessBackend:
    def __init__(self, contract: Contract) -> None:
        require_tested_python()
        self.versions: dict[str, str] = {}
        with ExitStack() as made:
            self.run = made.enter_context(closing(RunFolder()))  # first, so that SIGTERM undoes all that follows
            self.releases = Releases(contract, "in-process", self.run.folder, self.run.undo)
            modules = OwnModules(contract)
            authority = Authority(
                self.run.folder, [*map(broker_name, range(1, HOSTS + 1)), *fixed_broker_hosts(contract)]
            )
            made.pop_all()
        self._shared = SharedByCases(
            contract,
            self.run.folder,
            self.releases.templates,
            modules,
            _varying(contract),
            authority,
            RedisServers(self.run),
        )

    def open(self, setup: CaseSetup) -> InProcessWorld:
        if threading.current_thread() is not threading.main_thread():
            raise CannotTell("the in-process backend needs the main thread, to interrupt an agent that hangs")
        if setup.stage != "new":
            self._shared.varying |= _varying(self._shared.contract, self.releases.previous.contract)
        return InProcessWorld(self._shared, setup)

    def close(self) -> None:
        self.run.close()


def _varying(*versions: Contract) -> set[str]:
    """The variables that differ between instances or cases."""
    templates: dict[str, set[str]] = defaultdict(set)
    for contract in versions:
        for agent in contract.agents.values():
            for key, text in (contract.env | agent.env).items():
                templates[key].add(text)
    constants = {"env", "contract_dir", "python", "window"}
    return {key for key, texts in templates.items() if len(texts) > 1 or names_in(min(texts)) - constants}
