"""All that a fault can do to a fleet, and all that it can know of one."""

from collections.abc import Callable, Collection

from ..backends.base import Delivering, Pausing, RestartingBrokers
from ..bus.tampering import Tamperer
from ..errors import CannotTell
from ..fleet.deployment import Deployment
from ..predict.oracle import Outcome
from ..scenario.case import agent_of
from ..scenario.events import Event, SendSignal


class Controls:
    def __init__(self, deployment: Deployment, begin: Callable[[Event], Outcome], *, has_other_faults: bool) -> None:
        """`begin` carries out a plain event. `has_other_faults` is about agents other than the one to be struck."""
        self.contract, self.begin = deployment.contract, begin
        self._deployment, self._world, self._state = deployment, deployment.world, deployment.state
        self._has_other_faults = has_other_faults

    def instances(self, target: str) -> list[str]:
        return self._state.named(target)

    def running(self, target: str) -> list[str]:
        if not (instances := self._state.up(target)):
            raise CannotTell(f"{target} is not running, so this fault would strike nothing")
        return instances

    def pause(self, instances: Collection[str]) -> list[str]:
        """Returns those that were not paused already."""
        assert isinstance(self._world, Pausing)
        self._deployment.await_ready()
        awake = [instance for instance in instances if instance not in self._deployment.paused]
        for instance in awake:
            self._world.pause(instance)
        self._deployment.paused.update(awake)
        return awake

    def resume(self, instances: Collection[str]) -> None:
        assert isinstance(self._world, Pausing)
        for instance in instances:
            if instance in self._deployment.paused:
                self._deployment.paused.remove(instance)
                self._world.resume(instance)

    def add_tamperer(self, target: str, tamperer: Tamperer) -> None:
        for instance in self.instances(target):
            self._deployment.set_tamperers(instance, [*self._deployment.tamperers.get(instance, ()), tamperer])

    def remove_tamperer(self, target: str, tamperer: Tamperer) -> None:
        for instance in self.instances(target):
            others = [other for other in self._deployment.tamperers[instance] if other != tamperer]
            self._deployment.set_tamperers(instance, others)

    def restart_brokers(self, instances: Collection[str]) -> None:
        assert isinstance(self._world, RestartingBrokers)
        for host in sorted({self._state.host[instance] for instance in instances}):
            self._world.restart_broker(host)
        self._deployment.await_ready()

    def hand_over(self, instances: list[str], subjects: Collection[str], payloads: Collection[bytes]) -> None:
        """To these instances alone where the backend can do that, and otherwise to all who listen."""
        world = self._world
        self._deployment.await_ready()
        for subject in subjects:
            for payload in payloads:
                message = self._deployment.history.record_foreign(world.now(), subject, payload)
                reached = [isinstance(world, Delivering) and world.deliver(i, message) for i in instances]
                if not all(reached):
                    world.publish(self._state.host[instances[0]], message)

    def signal_to(self, target: str, signal_name: str) -> Outcome:
        """Send a signal by HTTP or by command, which has to be the target's to take."""
        instances, predicted = self.running(target), self.begin(SendSignal(signal_name))
        if self._state.taker not in instances:
            raise CannotTell(f"it was the turn of {self._state.taker}, so {target} was not handling the signal")
        return predicted

    def signal_until_handled(self, target: str, signal_name: str, *, is_gagged: bool = False) -> Outcome:
        """Send a signal, and return once what follows from it has reached the target, which has begun to handle it.

        An agent whose messages do not get out never gets the answers to them.
        """
        deployment, history, instances = self._deployment, self._deployment.history, self.running(target)
        name = agent_of(instances[0])
        if not history.flow.inputs_of[name]:
            raise CannotTell(f"{name} takes nothing from the bus, so it cannot be seen to handle a signal")
        inputs, predicted = history.flow.inputs_of[name], self.begin(SendSignal(signal_name))
        signal, flow = history.signals[-1], history.flow
        own = flow.handlers_of[name] if is_gagged else ()
        answers = {subject for first in own for each in (first, *flow.downstream(first)) for subject in each.produces}
        due = sum(predicted.subjects[each] * (each not in answers) + (each == signal.channel) for each in inputs) or 1
        due *= 1 if self.contract.agents[name].queue else len(instances)

        def received() -> int:
            return sum(d.signal == signal.id and d.channel in inputs for i in instances for d in history.inputs.of(i))

        deployment.wait(lambda: received() >= due, self.contract.bus.quiet if self._has_other_faults else None)
        if not received() and not self._has_other_faults:
            raise CannotTell(f"nothing of the signal reached {target}, so it was not handling one")
        self._world.advance(0)  # in-process, a source has the signal before it has had a turn
        return predicted

    def await_output(self, target: str, predicted: Outcome) -> None:
        """Until the target has published something for the latest signal into a fault.

        An agent that has nothing to publish at once, such as one that only stores or a correlator, gets `bus.quiet`.
        """
        history, instances = self._deployment.history, self.instances(target)
        signal = history.signals[-1].id

        def has_published() -> bool:
            return any(message.signal == signal and message.instance in instances for message in history.intercepted)

        handlers = history.flow.handlers_of[agent_of(instances[0])]
        is_due = any(predicted.taken.intersection(handler.products) and not handler.window for handler in handlers)
        self._deployment.wait(has_published, None if is_due and not self._has_other_faults else self.contract.bus.quiet)
