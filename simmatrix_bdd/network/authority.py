"""The files by which agents trust a run's authority, beside all that they trusted before."""

import os
import ssl
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import certifi

from .certificates import issue
from .tls import TlsOffer

TRUST_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "DENO_CERT",
)
CA_FILE = "ca.pem"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Authority:
    def __init__(self, parent: Path, hosts: Iterable[str]) -> None:
        """The workers of a run may share `parent`, and then share the authority of whichever came first."""
        folder = parent / "tls"
        roots = ssl.get_default_verify_paths().cafile or certifi.where()
        inherited = {name: os.environ.get(name) or roots for name in TRUST_VARIABLES}
        files = {name: CA_FILE if file == roots else f"{name.lower()}.pem" for name, file in inherited.items()}
        if not folder.exists():
            _make(folder, [*_LOOPBACK, *hosts], {CA_FILE: roots} | {files[name]: inherited[name] for name in files})
        self.ca_file = folder / CA_FILE
        self.variables = {name: str(folder / file) for name, file in files.items()}
        self.certificate = (folder / "authority.pem").read_text()
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(folder / "server.pem")
        self.context.num_tickets = 0  # a client that polls an idle connection would take one for news

    def offer(self, doubts: list[str], instance: str, server: str) -> TlsOffer:
        doubt = (
            f"{instance} and {server} did not agree on TLS. "
            "To have it trust the run's certificate, give it {{ ca_file }} in the contract"
        )
        return TlsOffer(self.context, doubts, doubt)


def _make(folder: Path, hosts: list[str], bundles: dict[str, str]) -> None:
    """`bundles` has the name of each file to write, with the file of the other authorities that it holds."""
    authority, server = issue(hosts)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    (draft / "authority.pem").write_bytes(authority)
    (draft / "server.pem").write_bytes(server)
    for name, others in bundles.items():
        (draft / name).write_bytes(authority + (Path(others).read_bytes() if Path(others).is_file() else b""))
    with suppress(OSError):  # another worker was quicker
        draft.rename(folder)
