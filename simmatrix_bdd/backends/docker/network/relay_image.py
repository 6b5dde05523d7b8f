"""The image in which the relay runs. All that it needs is Python, which the fleet's own images may lack.

On Linux it is made of the interpreter that runs the harness, so no registry is needed.
"""

import fcntl
import hashlib
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from docker import APIClient

from ....errors import CannotTell
from ..engine.client import trying

SCRIPT = Path(__file__).with_name("tunnel.py")
VARIABLE = "SIMMATRIX_RELAY_IMAGE"
_PUBLIC = "python:3.13-alpine"
_LIST_NEEDS = """\
import encodings.ascii, encodings.idna, encodings.utf_8, json, runpy, sys
runpy.run_path(sys.argv[1])
files = [getattr(module, key, None) for module in list(sys.modules.values()) for key in ("__file__", "__cached__")]
print(json.dumps([f"{sys.base_prefix}:{sys.base_exec_prefix}", list(filter(None, files))]))
"""


def relay_image(api: APIClient) -> str:
    """The name of an image on the engine that has `python3` on its PATH."""
    named = os.environ.get(VARIABLE) or ("" if sys.platform == "linux" else _PUBLIC)
    if not named:
        return _own_image(api)
    with trying(f"pull {named} for the relay ({VARIABLE} can name any image with Python 3.11 or later)"):
        if not api.images(named):
            api.pull(named)
    return named


def _own_image(api: APIClient) -> str:
    python = Path(sys.executable).resolve()
    recipe = [bytes(python), sys.version.encode(), SCRIPT.read_bytes(), Path(__file__).read_bytes()]
    name = "simmatrix-relay:" + hashlib.sha256(b"\0".join(recipe)).hexdigest()[:12]
    with SCRIPT.open() as lock, trying("make the relay's image"):
        fcntl.flock(lock, fcntl.LOCK_EX)  # workers that each made it would leave nameless copies behind
        if not api.images(name):
            _import_python(api, python, name)
    return name


def _import_python(api: APIClient, python: Path, name: str) -> None:
    home, modules = json.loads(_output(python, "-IS", "-c", _LIST_NEEDS, SCRIPT))
    linked = _output("ldd", python, *(file for file in modules if file.endswith(".so")))
    libraries = re.findall(r"(?:=> |^\s+(?!.* => ))(/.*) \(0x", linked, re.MULTILINE)
    files = {os.path.normpath(file): file for file in (str(python), *modules, *libraries) if Path(file).exists()}
    folders = dict.fromkeys(os.path.normpath(Path(library).parent) for library in libraries)
    variables = {"PATH": "/relay", "PYTHONHOME": home, "LD_LIBRARY_PATH": ":".join(folders)}
    link = tarfile.TarInfo("relay/python3")
    link.type, link.linkname = tarfile.SYMTYPE, str(python)
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            tar.addfile(link)
            for place, file in files.items():
                tar.add(file, place, filter=_for_any_user)
        archive.seek(0)
        changes = [f"ENV {key}={json.dumps(value, ensure_ascii=False)}" for key, value in variables.items()]
        api.import_image_from_data(archive, *name.split(":"), changes=changes)


def _for_any_user(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid, entry.gid, entry.mode = 0, 0, 0o755
    return entry


def _output(*command: str | Path) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True).stdout
    except OSError as error:
        raise CannotTell(
            f"the relay's image cannot be made of this Python ({error}): set {VARIABLE} to an image such as {_PUBLIC}"
        ) from None
