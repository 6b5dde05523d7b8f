"""What titles call agents, types and signals: by their descriptions, or else by their names."""

from collections.abc import Iterator, Sequence

from ...contract import Contract
from ...scenario.gherkin import as_noun, one_line

_MOST_LISTED, _LINE = 7, 106


def agent_noun(contract: Contract, name: str) -> str:
    return as_noun(contract.agents[name].description, name) if name in contract.agents else name


def type_noun(contract: Contract, name: str, otherwise: str = "") -> str:
    """A type is by default named after its agent, and a reader would take the one for the other."""
    plain = f"the output of {name}" if name in contract.agents else name
    return as_noun(contract.types[name].description if name in contract.types else "", otherwise or plain)


def signal_noun(contract: Contract, name: str) -> str:
    if not name:
        return as_noun(contract.signal.description, "the usual signal")
    return as_noun(contract.signals[name].description, f"the signal {name}")


def listed(nouns: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b and c`, or a long one that ends in `and 4 more`."""
    if len(nouns) > _MOST_LISTED:
        nouns = [*nouns[: _MOST_LISTED - 1], f"{len(nouns) - _MOST_LISTED + 1} more"]
    return " and ".join(filter(None, [", ".join(nouns[:-1]), nouns[-1]]))


def glossary(contract: Contract) -> Iterator[tuple[str, str]]:
    """Each kind of name, with the descriptions of those. Every line begins with a name, so none passes for Gherkin."""
    signals = {"one signal": contract.signal, **{f'"{name}"': each for name, each in contract.signals.items()}}
    for kind, named in (("Signals", signals), ("Agents", contract.agents), ("Types", contract.types)):
        lines: list[str] = []
        for name, keys in named.items():
            if description := one_line(keys.description):
                entry = f"{name} ({description})"
                if lines and len(f"{lines[-1]}, {entry}") <= _LINE:
                    lines[-1] += f", {entry}"
                else:
                    lines.append(entry)
        if lines:
            yield kind, ",\n".join(lines)
