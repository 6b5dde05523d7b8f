"""Where containers find the run's authority, and which of them say for themselves whom they trust."""

from ....network.authority import CA_FILE
from ..engine.client import Json

CA_FOLDER = "/simmatrix-tls"
CA_PATH = f"{CA_FOLDER}/{CA_FILE}"
_NO_CHOICE = "SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt"
"""Images such as distroless spell out the system's own roots, whose folder is still read."""


def own_variables(model: Json) -> list[str]:
    """The names of those that the service or its image sets."""
    return [entry.partition("=")[0] for entry in model["Config"]["Env"] or [] if entry != _NO_CHOICE]
