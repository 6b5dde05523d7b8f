from ..contract import BACKENDS, Contract, ContractError
from ..contract.files import file_problem
from ..contract.problems import Problem
from ..contract.reader import read_document
from ..load import load_contract
from .options import ContractOption


def check(file: ContractOption = None) -> None:
    """Validate the contract."""
    from ..checks.promises import check_promise_sql
    from ..checks.validators.loading import contract_validators

    contract = load_contract(file)
    contract_validators(contract)
    check_promise_sql(contract)
    if any(signal.vary for signal in contract.all_signals.values()):
        from ..explore.drawn.values import check_schemas

        check_schemas(contract)
    _check_compose_files(contract)
    print(f"{contract.file.name} is valid: {contract.fleet}, with {len(contract.agents)} agents.")
    for backend in BACKENDS:
        if backend == contract.backend and (obstacle := contract.obstacle(backend)):
            print(f"But its default backend, {backend}, cannot run it: {obstacle}.")


def _check_compose_files(contract: Contract) -> None:
    """Other commands can do without them, unless they run on docker."""
    where = ("docker", "compose")
    names = contract.docker.compose if contract.docker else ()
    if messages := [message for name in names if (message := file_problem(contract.folder, name))]:
        line = read_document(contract.file).line(where)
        raise ContractError(contract.file, [Problem(where, message, line) for message in messages])
