"""Makes a folder that holds the project as it was: from a revision of git, or from `previous.pythonpath`."""

import filecmp
import os
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...contract import Contract
from ...errors import CannotTell

# Each of these could write to the repository, or leave files out.
_GIT_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.sparseCheckout=false",
)
_SUBMODULE = "160000"


@dataclass(frozen=True)
class Tree:
    present: Path
    """The folder of which `root` is the earlier state."""
    root: Path
    differing: frozenset[Path]
    """The files that only one of them has, or that are not alike. As paths under `present`."""

    @classmethod
    def of(cls, present: Path, root: Path, present_files: Iterable[Path]) -> "Tree":
        files = {*present_files, *(present / file.relative_to(root) for file in _files_in(root))}
        differing = (file for file in files if not _are_alike(file, root / file.relative_to(present)))
        return cls(present, root, frozenset(differing))

    def earlier(self, path: Path) -> Path:
        """What lies outside the project stays where it is."""
        return self.root / path.relative_to(self.present) if path.is_relative_to(self.present) else path


def tree_at_revision(contract: Contract, revision: str, root: Path) -> Tree:
    top = Path(_git(contract.folder, "rev-parse", "--show-toplevel").rstrip("\n")).resolve()
    _export(top, revision, root)
    for path in _listed(top, "--others", "--directory"):
        if _is_installed(path):
            _link(path, root / path.relative_to(top))
    listed = _listed(top, "--cached", "--others", "--exclude-standard")
    in_submodules = [file for path in listed if (path / ".git").exists() for file in _listed(path, "--cached")]
    return Tree.of(top, root, [*listed, *in_submodules])


def _export(repository: Path, revision: str, target: Path) -> None:
    """Through an index of its own, so git writes nothing in the repository."""
    commit = _commit_of(repository, revision)
    target.mkdir(parents=True, exist_ok=True)
    index = target / ".simmatrix-index"
    _git(repository, "read-tree", commit, index=index)
    _git(repository, "checkout-index", "--all", f"--prefix={target}/", index=index)
    index.unlink(missing_ok=True)
    for entry in filter(None, _git(repository, "ls-tree", "-r", "-z", commit).split("\0")):
        mode, _, inner_commit, path = entry.split(maxsplit=3)
        if mode == _SUBMODULE and (repository / path / ".git").exists():
            _export(repository / path, inner_commit, target / path)


def _commit_of(repository: Path, revision: str) -> str:
    with suppress(CannotTell):
        return _git(repository, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").strip()
    unknown = f'previous.git: the repository in {repository} has no revision "{revision}"'
    if _git(repository, "rev-parse", "--is-shallow-repository").strip() == "true":
        advice = "fetch that revision, or all with `git fetch --unshallow` (actions/checkout: fetch-depth: 0)"
        raise CannotTell(f"{unknown}. It is a shallow clone: {advice}")
    raise CannotTell(f"{unknown}. Is it mistyped, or has it not been fetched?")


def _listed(repository: Path, *options: str) -> list[Path]:
    return [repository / name for name in _git(repository, "ls-files", "-z", *options).split("\0") if name]


def _git(folder: Path, *arguments: str, index: Path | None = None) -> str:
    command = ["git", *(word for setting in _GIT_SETTINGS for word in ("-c", setting)), *arguments]
    # A hook of git sets these, relative to another folder than ours.
    env = {key: value for key, value in os.environ.items() if key not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")}
    env |= {"GIT_INDEX_FILE": str(index)} if index else {}
    try:
        done = subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise CannotTell(f"previous.git needs git, which could not run: {error}") from None
    if done.returncode:
        raise CannotTell(f"previous.git: `git {arguments[0]}` failed in {folder}: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


def tree_with_folders(contract: Contract, root: Path) -> Tree:
    """A copy of the project. Each entry of an earlier folder takes the place of its namesake in the present one."""
    earlier = [(contract.folder / entry).resolve() for entry in contract.previous.pythonpath]
    top = Path(os.path.commonpath([contract.folder, *contract.python_folders]))
    for folder in dict.fromkeys([contract.folder, *contract.python_folders]):
        target = root / folder.relative_to(top)
        if _is_installed(folder) or not target.resolve().is_relative_to(root):  # the copy would lead to the original
            raise CannotTell(f"previous.pythonpath: {folder} holds installed libraries, which both versions share")
        _copy(folder, target, earlier)
    replaced = []
    for old, present in zip(earlier, contract.python_folders, strict=True):
        for entry in old.iterdir():
            replaced.append(present / entry.name)
            target = root / present.relative_to(top) / entry.name
            if target.is_symlink() or target.is_file():
                target.unlink()
            shutil.rmtree(target, ignore_errors=True)
            _copy(entry, target, earlier)
    return Tree.of(top, root, [file for path in replaced for file in _files_in(path)])


def _copy(source: Path, target: Path, left_out: list[Path]) -> None:
    """Links are followed, or they would lead from the earlier code to the present."""
    if _is_installed(source):
        _link(source, target)
    elif source.is_dir():
        target.mkdir(parents=True, exist_ok=True)
        with suppress(OSError):  # such as the data of a container, which only root may read
            for entry in source.iterdir():
                holds_us = target.is_relative_to(entry) or (
                    entry.is_symlink() and source.is_relative_to(entry.resolve())
                )
                if entry not in left_out and not _is_generated(entry) and not holds_us:
                    _copy(entry, target / entry.name, left_out)
    elif source.is_file():
        with suppress(OSError):
            shutil.copy2(source, target)


def _is_installed(path: Path) -> bool:
    """Libraries and settings of this machine, which both versions use."""
    return path.name in ("node_modules", ".env") or os.path.isfile(path / "pyvenv.cfg")  # noqa: PTH113 - never raises


def _is_generated(path: Path) -> bool:
    return path.name in (".git", "__pycache__") or path.match(".*_cache")


def _link(source: Path, target: Path) -> None:
    if target.parent.is_dir() and not os.path.lexists(target):
        target.symlink_to(source)


def _files_in(path: Path) -> list[Path]:
    found = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    return [file for file in found or [path] if "__pycache__" not in file.parts]


def _are_alike(one: Path, other: Path) -> bool:
    if one.is_file() and other.is_file():
        return filecmp.cmp(one, other, shallow=False)
    return not one.is_file() and not other.is_file()
