"""What titles call agents, types and signals: by their descriptions, or else by their names."""

from collections.abc import Iterator, Sequence

from ...contract import Contract
from ...scenario.gherkin import as_noun, one_line

_MOST_LISTED, _LINE = 7, 116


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


def glossary(contract: Contract) -> Iterator[str]:
    """Lines that give each name its description. Each begins with a name, so none passes for Gherkin."""
    signals = {"one signal": contract.signal, **{f'"{name}"': each for name, each in contract.signals.items()}}
    for heading, named in (("Signals:", signals), ("Agents:", contract.agents), ("Types:", contract.types)):
        line = heading
        for name, keys in named.items():
            if entry := one_line(keys.description):
                if line != heading and len(f"{line} {name} ({entry}),") > _LINE:
                    yield line
                    line = " " * len(heading)
                line += f" {name} ({entry}),"
        if line != heading:
            yield line.removesuffix(",")
