"""Reading the files that a contract names, so that one that cannot be used is reported with the contract."""

from os.path import isfile
from pathlib import Path


class UnusableFile(Exception):
    """Its message is the cause."""


def read_text(file: Path) -> str:
    """A BOM and CRLF make no difference."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UnusableFile(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UnusableFile(f"is not UTF-8 text ({error.reason} at byte {error.start}); save it as UTF-8") from None
    if "\0" in text:
        raise UnusableFile("is not UTF-8 text (it has NUL bytes, as UTF-16 does); save it as UTF-8")
    return text


def file_problem(folder: Path, name: str, *, as_text: bool = False) -> str | None:
    """Why this file beside the contract cannot be used."""
    file = folder / name
    if not isfile(file):  # noqa: PTH113 - Path.is_file raises for a name that is too long
        return f'there is no file "{name}" beside the contract'
    try:
        file.open("rb").close()
        if as_text:
            read_text(file)
    except OSError as error:
        return f'"{name}" cannot be read: {error.strerror}'
    except UnusableFile as cause:
        return f'"{name}" {cause}'
    return None
