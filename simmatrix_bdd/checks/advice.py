"""Says which key of the contract to change, where it is the code that is right."""

from collections.abc import Sequence

from ..contract.problems import Where, dotted
from ..predict.flow import Handler

UPDATE = "`simmatrix discover --update` prints the contract with that change."


def change_of(where: Where, written: Sequence[str], gone: Sequence[str] = (), new: Sequence[str] = ()) -> str:
    """For a key that holds one name or a list of them."""
    wanted = list(dict.fromkeys([*(entry for entry in written if entry not in gone), *new]))
    if not wanted:
        return f"remove {dotted(where)}"
    return f"set {dotted(where)} to {as_value(wanted)}"


def change_of_produces(handler: Handler, gone: Sequence[str] = (), new: Sequence[str] = ()) -> str:
    """Entries that have keys of their own, such as `when`, are not spelled out."""
    where, entries = (*handler.where, "produces"), handler.keys.produces
    if all(entry.model_fields_set == {"subject"} for entry in entries):
        return change_of(where, [entry.subject for entry in entries], gone, new)
    if gone and new:
        return f"replace {as_value(gone)} with {as_value(new)} in {dotted(where)}"
    return f"add {as_value(new)} to {dotted(where)}" if new else f"remove {as_value(gone)} from {dotted(where)}"


def as_value(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"[{', '.join(names)}]"


def if_code_is_right(change: str) -> str:
    return f"If the code is right, {change}."
