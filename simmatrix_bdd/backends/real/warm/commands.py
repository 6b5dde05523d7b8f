"""Takes a Python command apart, so that code of ours can run before its program."""

import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from ....contract.python_commands import PythonProgram, named_program

_OPTIONS = ("-u", "-B", "-P")
_BOOT = (
    "import sys; sys.path[: not sys.flags.safe_path] = [sys.argv[1]]; "
    "from simmatrix_start.{} import main; del sys.path[0]; main()"
)


@dataclass(frozen=True)
class PythonCommand:
    options: tuple[str, ...]
    words: tuple[str, ...]
    """`-m MODULE`, `-c CODE` or a script, and then the arguments."""

    def through(self, module: str, *arguments: str) -> list[str]:
        """The same interpreter with the same options, running that module of `simmatrix_start`."""
        return [sys.executable, *self.options, "-c", _BOOT.format(module), str(Path(__file__).parent), *arguments]

    @property
    def own_packages(self) -> list[str]:
        """Those that it names, which are the agent's even where they are installed like a library."""
        match self.words:
            case ["-m", module, *arguments]:
                return PythonProgram(module, arguments=tuple(arguments)).packages
            case ["-c", _, entry_point]:
                return named_program(entry_point).packages
        return []


def python_command(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> PythonCommand | None:
    """`None` for any other program, another Python, or options that change how the interpreter works."""
    program = command[0] if "/" in command[0] else shutil.which(command[0], path=env.get("PATH"))
    options = tuple(takewhile(_OPTIONS.__contains__, command[1:]))
    words = tuple(command[1 + len(options) :])
    if program != sys.executable or not words:
        return None
    is_script = words[0].endswith(".py") and (folder / words[0]).is_file()
    return PythonCommand(options, words) if is_script or (words[0] in ("-m", "-c") and len(words) > 1) else None


def library_folders() -> list[str]:
    paths = sysconfig.get_paths()
    standard = str(Path(os.__file__).parent)
    compiled = [folder for folder in sys.path if folder.endswith("lib-dynload")]
    return [
        standard,
        *compiled,
        paths["purelib"],
        paths["platlib"],
        *site.getsitepackages(),
        site.getusersitepackages(),
    ]
