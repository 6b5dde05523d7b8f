"""Derive the failure x topology x multiplicity matrix of a NATS fleet, and run it against the real agents."""

from .contract import ContractError, load_contract
from .errors import CannotTell, FleetFailure
from .fleet import SimFleet
from .matrix.frontier import frontier
from .matrix.rows import Rows

__all__ = ["CannotTell", "ContractError", "FleetFailure", "Rows", "SimFleet", "frontier", "load_contract"]
