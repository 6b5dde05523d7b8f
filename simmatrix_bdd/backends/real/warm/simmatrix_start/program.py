"""Runs what follows the interpreter's options on a command line, as the interpreter itself would."""

import os
import sys


def run(words: list[str]) -> None:
    """`words` are `-m MODULE`, `-c CODE` or a script, and then the arguments."""
    _hide_ourselves()
    names = vars(sys.modules["__main__"])
    for name in [name for name in names if not name.startswith("__")]:
        del names[name]
    try:
        if words[0] == "-m":
            _begin(["-m", *words[2:]], os.getcwd())
            import runpy

            runpy._run_module_as_main(words[1])  # type: ignore[attr-defined]
        elif words[0] == "-c":
            _begin(["-c", *words[2:]], "")
            exec(compile(words[1], "<string>", "exec"), names)
        else:
            file = os.path.join(os.getcwd(), words[0])
            _begin(words, os.path.dirname(os.path.realpath(file)))
            loader = sys.modules["_frozen_importlib_external"].SourceFileLoader("__main__", file)
            names.update(__file__=file, __cached__=None, __loader__=loader)
            exec(compile(loader.get_data(file), file, "exec"), names)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:
        below_us = error.__traceback__ and error.__traceback__.tb_next
        sys.excepthook(type(error), error.with_traceback(below_us), below_us)
        sys.exit(1)


def _begin(arguments: list[str], first_folder: str) -> None:
    sys.argv[:] = arguments
    if not sys.flags.safe_path:
        sys.path.insert(0, first_folder)


def _hide_ourselves() -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] == __package__]:
        del sys.modules[name]
