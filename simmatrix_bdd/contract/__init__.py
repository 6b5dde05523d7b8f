"""The contract: what `simmatrix.yaml` may say, and how it is read and checked."""

from .keys.agent import Agent
from .keys.fleet import BACKENDS, BackendName, Contract, ExceptionEntry, Pending
from .problems import ContractError, did_you_mean

__all__ = ["BACKENDS", "Agent", "BackendName", "Contract", "ContractError", "ExceptionEntry", "Pending", "did_you_mean"]
