"""What a container left in the case's volume is copied to this machine, and only into the folder meant for it."""

import io
import os
import tarfile
from types import SimpleNamespace

import pytest

from simmatrix_bdd import CannotTell
from simmatrix_bdd.backends.docker.engine.volume import Volume


def entry(name, kind=tarfile.REGTYPE, link=""):
    made = tarfile.TarInfo(name)
    made.type, made.linkname, made.mode, made.uid = kind, link, 0o4000, 4242
    return made


def volume_of(*entries):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for each in (entry("files", tarfile.DIRTYPE), *entries):
            tar.addfile(each)
    return Volume(SimpleNamespace(get_archive=lambda *_: ([archive.getvalue()], {})), "keeper")


def test_files_and_their_links_become_the_users_own(tmp_path):
    links = entry("files/soft", tarfile.SYMTYPE, "db"), entry("files/hard", tarfile.LNKTYPE, "files/db")
    volume_of(entry("files/db"), entry("files/pipe", tarfile.FIFOTYPE), *links).copy_to(tmp_path)
    files = {file.name: (file.stat().st_uid, file.stat().st_mode & 0o7777) for file in (tmp_path / "files").iterdir()}
    assert files == dict.fromkeys(["db", "soft", "hard"], (os.getuid(), 0o600))


@pytest.mark.parametrize("link", ["/data/db", "../../db"])
def test_a_link_to_elsewhere_is_named(tmp_path, link):
    with pytest.raises(CannotTell, match="files/latest leads out of the case's folder"):
        volume_of(entry("files/latest", tarfile.SYMTYPE, link)).copy_to(tmp_path)
    assert not list((tmp_path / "files").iterdir())
