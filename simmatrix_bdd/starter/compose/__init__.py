"""Writes a contract with no flow from Compose files, for `simmatrix init --from`.

It guesses from images, names and variables. Of a variable's value it copies only what `stores.py` and `bus.py` pick out
by name, such as a port or a database's name, so no secret gets into the contract.
"""

from .contract import contract_text

__all__ = ["contract_text"]
