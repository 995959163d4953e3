import dataclasses
import os
import re
from pathlib import Path
from typing import Any

import grpc

from detent._error import Error

_TRUTH = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True),
    **dict.fromkeys(("", "0", "false", "f", "no", "n", "off"), False),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Credentials:
    """How a client or worker proves who it is, and checks the node.

    A field that is left empty or false is read from DETENT_ and its name in capitals. Files are
    read when they are needed, so they can be replaced while the program runs.
    """

    # A bearer token, or a file that holds one. Setting either hides both variables.
    token: str = dataclasses.field(default="", repr=False)
    token_file: str | Path = ""
    # Any of the four fields after this one implies it.
    tls: bool = False
    # The authorities that may have signed the node's certificate. Default: those that gRPC trusts.
    tls_ca_file: str | Path = ""
    tls_client_cert_file: str | Path = ""
    tls_client_key_file: str | Path = ""
    # The name that the node's certificate must have. Default: the host in `servers`.
    tls_server_name: str = ""
    # Without TLS a token goes only to loopback addresses, unless this is set.
    allow_plaintext_token: bool = False


def complete(given: Credentials) -> Credentials:
    """Fills in what the environment says. Raises ValueError for what cannot work."""
    values: dict[str, Any] = dataclasses.asdict(given)
    for name, value in values.items():
        if value or (name.startswith("token") and (given.token or given.token_file)):
            continue
        variable = f"DETENT_{name.upper()}"
        text = os.environ.get(variable, "").strip()
        if value is False and text.lower() not in _TRUTH:
            raise ValueError(f"{variable} is {text!r}; give true or false")
        values[name] = _TRUTH[text.lower()] if value is False else text
    values["tls"] = any(value for name, value in values.items() if name.startswith("tls"))
    whole = Credentials(**values)
    if whole.token and whole.token_file:
        raise ValueError("give either a token or a token file, and not both")
    if bool(whole.tls_client_cert_file) != bool(whole.tls_client_key_file):
        raise ValueError("tls_client_cert_file and tls_client_key_file go together; give both")
    return whole


def _read(field: str, path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise _unusable(f"{field}: cannot read {path}: {error.strerror}") from None


def _unusable(message: str) -> Error:
    return Error(grpc.StatusCode.FAILED_PRECONDITION, message)


def read_token(credentials: Credentials) -> str:
    """Empty if there is none."""
    token = credentials.token
    if credentials.token_file:
        token = _read("token_file", credentials.token_file).decode("utf-8-sig", "replace")
    elif not token:
        return ""
    if not re.fullmatch(r"[!-~]+", token := token.strip()):
        source = f"token_file: {credentials.token_file}" if credentials.token_file else "token"
        raise _unusable(f"{source} must hold one word of printable ASCII")
    return token


def read_tls(credentials: Credentials) -> grpc.ChannelCredentials:
    def read(field: str) -> bytes | None:
        if not (path := getattr(credentials, field)):
            return None
        pem = _read(field, path)
        # gRPC would take an empty file to mean that the public authorities are trusted.
        if b"-----BEGIN " not in pem:
            raise _unusable(f"{field}: {path} is not in PEM format")
        return pem

    return grpc.ssl_channel_credentials(
        read("tls_ca_file"), read("tls_client_key_file"), read("tls_client_cert_file")
    )
