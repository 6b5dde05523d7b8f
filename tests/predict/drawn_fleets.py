"""Fleets drawn with every key of a handler. Only `check` decides which shapes are left out."""

from hypothesis import assume
from hypothesis import strategies as st

from simmatrix_bdd import ContractError
from simmatrix_bdd.predict.flow import flow_of
from tests.support.projects import Project

COUNTS = [2, "{{ signal.size }}", "{{ signal.size + 1 }}"]
CONDITIONS = ["{{ signal.big }}", "{{ not signal.big }}", "{{ signal.size > 0 }}"]
LABELS = ["red", "green", "blue"]


def sometimes(draw, one_in):
    return draw(st.integers(1, one_in)) == one_in


def draw_entry(draw, subject):
    entry = {"subject": subject}
    options = {"times": COUNTS, "when": CONDITIONS, "type": [f"named.{subject.replace('*', 'x')}"]}
    return entry | {key: draw(st.sampled_from(values)) for key, values in options.items() if sometimes(draw, 4)}


def draw_outputs(draw, name, least):
    subjects = [f"{name}.{draw(st.sampled_from(['x', '*']))}.{k}" for k in range(draw(st.integers(least, 2)))]
    entries = [draw_entry(draw, subject) for subject in subjects]
    if entries and sometimes(draw, 6):
        entries.append(entries[0] | {"type": f"{name}-twin", "when": draw(st.sampled_from(CONDITIONS))})
    keys = {"produces": entries, "stores": draw(st.sampled_from([False, True, *COUNTS])), "type": f"t-{name}"}
    return keys | ({"when": draw(st.sampled_from(CONDITIONS))} if sometimes(draw, 6) else {})


def draw_trigger(draw):
    ways = [{"trigger": "any"}, {"trigger": "all"}]
    ways += [{key: count} for key in ("after", "limit") for count in (1, *COUNTS)]
    return draw(st.sampled_from(ways)) if draw(st.booleans()) else {}


def draw_needs(draw, name, handler, servers):
    if servers and sometimes(draw, 3):
        handler["needs"] = draw(st.lists(st.sampled_from(servers), min_size=1, max_size=2, unique=True))
        if draw(st.booleans()):
            own = [entry["subject"] for entry in handler["produces"]]
            handler["otherwise"] = [draw_entry(draw, draw(st.sampled_from([f"{name}.else.0", *own])))]
        elif "consumes" in handler and "window" not in handler and sometimes(draw, 3):
            handler["retries"] = True


def outputs_of(handler):
    return [*handler["produces"], *handler.get("otherwise", ())]


@st.composite
def fleets(draw):
    agents = {"lookup": {"serves": "ask"}}
    servers, subjects, fused, handlers = ["lookup"], ["go"], set(), []
    size = draw(st.integers(2, 5))
    correlator = draw(st.integers(1, size))
    for index in range(size):
        own = []
        for number in range(1 if index == correlator else draw(st.integers(1, 2))):
            name = f"h{index}{number}"
            handler = draw_outputs(draw, name, least=not index)
            if index and index != correlator and sometimes(draw, 5):
                handler["serves"] = f"ask-{name}"
            else:
                handler["consumes"] = draw(
                    st.lists(st.sampled_from(subjects[::-1]), min_size=1, max_size=2, unique=True)
                )
            if index == correlator:
                handler["window"] = "1s"
            is_fused = index == correlator or fused.intersection(handler.get("consumes", ()))
            if "consumes" in handler and not is_fused:
                handler |= draw_trigger(draw)
            draw_needs(draw, name, handler, servers)
            if sometimes(draw, 8):
                handler["on_error"] = f"{name}.dead.0"
                subjects.append(handler["on_error"])
            produced = list(dict.fromkeys(entry["subject"] for entry in outputs_of(handler)))
            fused.update(produced if is_fused else ())
            subjects += produced
            if produced and sometimes(draw, 4):
                subjects.append(f"{name}.>")
                fused.update(subjects[-1:] if is_fused else ())
            servers += [handler["serves"]] if "serves" in handler else []
            own.append(handler)
        handlers += own
        agents[f"a{index}x"] = {"handlers": own}
        if index != correlator:
            queue = draw(st.booleans())
            agents[f"a{index}x"] |= {"instances": [1, 2], "queue": queue, "shared_state": queue and draw(st.booleans())}
    _draw_ways_back(draw, handlers, [subject for subject in subjects if subject not in fused], servers)
    _draw_links(draw, handlers)
    if sometimes(draw, 4):
        agents["lookup"]["needs"] = draw(st.sampled_from(servers))
    return agents | ({"onlooker": {"bystander": True}} if sometimes(draw, 3) else {})


def _draw_ways_back(draw, handlers, subjects, servers):
    """To later handlers: cycles through a limit, and requests that nothing upstream would make."""
    for handler in handlers:
        if "limit" in handler and draw(st.booleans()):
            handler["consumes"] = list(dict.fromkeys([*handler["consumes"], draw(st.sampled_from(subjects[::-1]))]))
    if servers[1:] and "needs" not in handlers[0] and draw(st.booleans()):
        handlers[0]["needs"] = draw(st.sampled_from(servers[1:]))


def _draw_links(draw, handlers):
    for correlator in (handler for handler in handlers if "window" in handler):
        heard = [entry for each in handlers for entry in outputs_of(each) if entry["subject"] in correlator["consumes"]]
        if heard and draw(st.booleans()):
            for entry in heard:
                entry["fuses_as"] = draw(st.sampled_from([*LABELS, "{{ 'red' if signal.big else 'blue' }}"]))
            names = st.sampled_from([*sorted({entry["fuses_as"] for entry in heard} & set(LABELS)), "signal"])
            correlator["links"] = draw(st.lists(st.lists(names, min_size=1, max_size=2), min_size=1, max_size=2))


def contract_for(draw, folder, agents):
    """The actors are told two things that an author would know: what types are called, and what a join joins on."""
    dropper = draw(st.sampled_from(list(agents)[1:]))
    usual = {"id": "{{ id }}", "size": draw(st.integers(1, 2)), "big": False}
    keys = {
        "signal": {"subject": "go", "payload": usual, "request": sometimes(draw, 4)},
        "signals": {
            "odd": {"payload": usual | {"reject": [dropper]}, "dropped_by": dropper},
            "big": {"payload": usual | {"size": draw(st.integers(0, 3)), "big": True}},
        },
    }
    if served := [
        keys["serves"] for agent in agents.values() for keys in agent.get("handlers", ()) if "serves" in keys
    ]:
        keys["signals"]["asked"] = {"subject": draw(st.sampled_from(served)), "request": True}
    try:
        flow = flow_of(Project.actors(folder, agents, **keys).contract)
    except ContractError:
        assume(False)
    for handler in flow.handlers:
        written = agents[handler.agent]["handlers"][handler.where[-1]]
        written["x-by-signal"] = handler in flow.joins_of_sources
        for product, entry in zip(handler.products, outputs_of(written), strict=True):
            entry["x-called"] = product.type
    return Project.actors(folder, agents, **keys).contract
