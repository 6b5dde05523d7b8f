"""The in-memory brokers without a backend around them."""

from simmatrix_bdd import load_contract
from simmatrix_bdd.backends.simulator.scheduler.clock import Clock
from simmatrix_bdd.bus.nats.memory.brokers import Brokers, Client
from simmatrix_bdd.bus.nats.protocol.wire import Parser, ProtocolError
from simmatrix_bdd.history.record import History
from simmatrix_bdd.predict.flow import flow_of
from simmatrix_bdd.rule_chain import RuleChain
from simmatrix_bdd.scenario.draws import Draws
from tests.support.projects import ROOT


def memory_brokers(flow=None):
    flow = flow or flow_of(load_contract(ROOT / "simmatrix.yaml"))
    history = History(flow)
    return Brokers(history, RuleChain(history), Draws("seed"), Clock())


def let_pass(brokers, seconds):
    clock = brokers.clock
    until = clock.now + seconds
    while clock.next_due <= until:
        clock.step()
    clock.now = until


class RawClient(Client):
    """Takes bytes."""

    def __init__(self, brokers, host, write, hang_up):
        super().__init__(brokers, "client-1", host, write, hang_up)
        self.parser = Parser(brokers.max_payload)

    def receive(self, data):
        try:
            for frame in self.parser.feed(data):
                self.take(frame)
        except ProtocolError as error:
            self.reject(error)
