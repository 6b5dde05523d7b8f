"""Derive the failure x topology x multiplicity matrix of a NATS fleet, and run it against the real agents."""

from typing import TYPE_CHECKING

from .contract import ContractError
from .errors import CannotTell, FleetFailure, refuse_windows
from .load import load_contract
from .predict.frontier import frontier
from .predict.rows import Rows

if TYPE_CHECKING:
    from .fleet.simfleet import SimFleet
else:

    def __getattr__(name: str) -> object:
        """SimFleet brings SQLAlchemy and nats-py with it, which would double the time of `simmatrix plan`."""
        if name != "SimFleet":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        refuse_windows("SimFleet")
        from .fleet.simfleet import SimFleet

        return SimFleet


__all__ = ["CannotTell", "ContractError", "FleetFailure", "Rows", "SimFleet", "frontier", "load_contract"]
