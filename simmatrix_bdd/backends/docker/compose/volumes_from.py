"""`volumes_from`, spelled out as the mounts that it stands for, so that every rule about mounts holds for them too."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ....errors import CannotTell
from ..engine.client import Json
from ..engine.clone import mounts_of


def lenders_of(services: Mapping[str, Json], borrowers: Iterable[str]) -> list[str]:
    """The services whose volumes these take, directly or not."""
    found = []
    for borrower in borrowers:
        for entry in services[borrower].get("volumes_from", []):
            if entry.startswith("container:"):
                raise CannotTell(
                    f'the service "{borrower}" has volumes_from "{entry}", whose data is not the run\'s own. '
                    "Name a service there, in a further compose file if need be"
                )
            lender = entry.partition(":")[0]
            found += [lender, *lenders_of(services, [lender])]
    return list(dict.fromkeys(found))


def all_volumes(services: Mapping[str, Json], name: str) -> list[Json]:
    """A service's own and borrowed ones, as in a compose file. An anonymous one gets a source to be known by."""
    by_target = {}
    for entry in services[name].get("volumes_from", []):
        lender, _, mode = entry.partition(":")
        for mount in all_volumes(services, lender):
            by_target[mount["target"]] = mount | {"read_only": mode == "ro" or mount.get("read_only", False)}
    for mount in services[name].get("volumes", []):
        by_target[mount["target"]] = {"source": f"{name}:{mount['target']}"} | mount
    return list(by_target.values())


@dataclass(frozen=True)
class Lent:
    """A volume that others borrow. It starts with what the lender's image has at `target`."""

    image: str
    target: str


def spell_out(models: Mapping[str, Json], services: Mapping[str, Json]) -> dict[str, Lent]:
    """Rewrite inspected containers to mount by name all that they borrow or lend. Returns the lent volumes."""
    lender_ids = {entry.partition(":")[0] for model in models.values() for entry in _borrows(model)}
    lenders = [model for model in models.values() if model["Id"] in lender_ids]
    lent: dict[str, Lent] = {}
    for model in sorted(lenders, key=lambda lender: len(_borrows(lender))):
        for mount in model["Mounts"]:
            if mount["Type"] == "volume":
                lent.setdefault(mount["Name"], Lent(model["Image"], mount["Destination"]))
    for name, model in models.items():
        if _borrows(model) or model["Id"] in lender_ids:
            # Compose drops the `ro` of an entry on its way to the engine.
            read_only = {mount["target"] for mount in all_volumes(services, name) if mount.get("read_only")}
            _mount_by_name(model, lent, read_only)
    return lent


def _borrows(model: Json) -> list[str]:
    return model["HostConfig"].get("VolumesFrom") or []


def _mount_by_name(model: Json, lent: Collection[str], read_only: Collection[str]) -> None:
    host = model["HostConfig"]
    named = {target for source, target in mounts_of(model) if source}
    binds = {}
    for mount in model["Mounts"]:
        if mount["Destination"] not in named and (mount["Type"] == "bind" or mount.get("Name") in lent):
            source, target = mount.get("Name") or mount["Source"], mount["Destination"]
            mode = "rw" if mount["RW"] and target not in read_only else "ro"
            binds[target] = f"{source}:{target}:{mode}"
    host["Binds"] = [*(host.get("Binds") or []), *binds.values()]
    host["Mounts"] = [mount for mount in host.get("Mounts") or [] if mount["Target"] not in binds]
    host["VolumesFrom"] = None
