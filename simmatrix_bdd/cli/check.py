from ..contract import BACKENDS, load_contract
from .options import ContractOption


def check(file: ContractOption = None) -> None:
    """Validate the contract."""
    from ..validators.riders import contract_riders

    contract = load_contract(file)
    contract_riders(contract)
    print(f"{contract.file.name} is valid: {contract.fleet}, with {len(contract.agents)} agents.")
    for backend in BACKENDS:
        if backend == contract.backend and (obstacle := contract.obstacle(backend)):
            print(f"But its default backend, {backend}, cannot run it: {obstacle}.")
