"""What an instance runs: a function, a module as `__main__`, or the script of a Python command."""

import asyncio
import inspect
import os
import pkgutil
import runpy
import sys
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ....contract.python_commands import PythonProgram, commanded_program, named_program
from ...base import Addresses, Launch
from ..native.variables import Overrides
from ..patches.loop import AgentLoop
from .environ import environ_with
from .modules import OwnModules
from .virtual_process import ProcessState, VirtualProcess


def prepare(
    launch: Launch, addresses: Addresses, usual: dict[str, str], modules: OwnModules
) -> tuple[PythonProgram, ProcessState]:
    """A command finds modules where Python would look first: beside its script, or in its working directory."""
    folder, search = launch.workdir(addresses), list(launch.contract.python_folders)
    program = commanded_program(launch.arguments(addresses)) or named_program(str(launch.python))
    for each in search:
        modules.add_folder(each)
    if launch.command:
        search.insert(0, (folder / program.script).resolve().parent if program.script else folder)
        modules.add_folder(search[0])
    if not launch.stand_in:
        modules.add_program(program)
    variables = usual | launch.variables(addresses)
    native: Overrides = {os.fsencode(key): os.fsencode(value) for key, value in variables.items()}
    argv = [program.script or "agent", *program.arguments]
    return program, ProcessState(environ_with(variables), str(folder), argv, [*map(str, search), *sys.path], native)


def run_program(process: VirtualProcess, program: PythonProgram, modules: OwnModules) -> None:
    if program.function:
        _call(process, _load(process, program, modules))
        return
    main = ModuleType("__main__")
    if program.script:
        main.__file__ = str(Path(process.invocation.folder, program.script))
        code = _compile(process, main.__file__, modules)
    else:
        code = _find(process, program.module, main)
    process.main_module = sys.modules["__main__"] = main
    exec(code, vars(main))


def _call(process: VirtualProcess, function: Any) -> None:
    if inspect.isawaitable(result := function()):
        runner = asyncio.Runner(loop_factory=AgentLoop)
        asyncio.set_event_loop(runner.get_loop())
        try:
            runner.run(_awaiting(result))
        finally:
            if not process.is_over:
                runner.close()


async def _awaiting(result: Any) -> None:
    await result


def _load(process: VirtualProcess, program: PythonProgram, modules: OwnModules) -> Any:
    entry_point, first_folder = f"{program.module}:{program.function}", sys.path[0]
    try:
        function = pkgutil.resolve_name(entry_point)
    except Exception as error:
        _blame_the_contract(process, program.module, error)
        if isinstance(error, AttributeError) and getattr(error.obj, "__name__", None) == program.module:
            process.give_up(f"{process.name}: {error}; check `python`")
        if (entry_point, first_folder) in modules.loaded:
            process.refuse(f"could be imported once but not again ({error!r}): a library may keep it in global state")
        raise
    modules.loaded.add((entry_point, first_folder))
    if not callable(function):
        process.give_up(f"{process.name}: {entry_point} is not a function; check `python`")
    if _needs_arguments(function):
        process.give_up(f"{process.name}: {entry_point} needs arguments, and is called with none; check `python`")
    return function


def _needs_arguments(function: Any) -> bool:
    """Of the function as it is called: a decorator may supply those of the one inside."""
    if not inspect.isfunction(function):
        return False
    try:
        inspect.signature(function, follow_wrapped=False).bind()
    except TypeError:
        return True
    return False


def _blame_the_contract(process: VirtualProcess, module: str, error: Exception) -> None:
    if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
        process.give_up(f'{process.name}: there is no module "{error.name}"; check `python` and `pythonpath`')


def _compile(process: VirtualProcess, file: str, modules: OwnModules) -> CodeType:
    if not Path(file).is_file():
        process.give_up(f"{process.name}: there is no script {file}; check `command` and `workdir`")
    return modules.script(file)


class _NoSuchModule(Exception):
    pass


def _find(process: VirtualProcess, module: str, main: ModuleType) -> CodeType:
    """As `python -m` does, which for a package means its `__main__`."""
    try:
        _, spec, code = runpy._get_module_details(module, _NoSuchModule)  # type: ignore[attr-defined]
    except _NoSuchModule as error:
        process.give_up(f"{process.name}: {error}; check `python`, `command` and `pythonpath`")
    vars(main).update(__spec__=spec, __file__=spec.origin, __package__=spec.parent, __loader__=spec.loader)
    sys.argv[0] = spec.origin
    assert isinstance(code, CodeType)
    return code
