"""Load the TLS files that the settings name, and put a failed handshake in words."""

import functools
import re
import ssl
from collections.abc import Iterator

from hullwatch_worker.common.errors import UsageError


@functools.cache
def load_tls(
    server: str,
    ca_file: str | None,
    cert_file: str | None,
    key_file: str | None,
    password: str | None = None,
) -> ssl.SSLContext:
    setting, form = f"{server}_ca_file", "it must hold certificates in PEM form"
    try:
        context = ssl.create_default_context(cafile=ca_file)  # checks the chain and the host name
        if cert_file:
            setting = f"{server}_cert_file and {server}_key_file"
            form = "they must be a certificate and its key in PEM form, " + (
                "with kafka_key_password if it has one" if server == "kafka" else "not encrypted"
            )
            context.load_cert_chain(cert_file, key_file, password or "")  # never prompt
    except (ssl.SSLError, ValueError):
        raise UsageError(f"cannot load {setting}: {form}") from None
    except OSError as error:
        raise UsageError(f"cannot load {setting}: {error.strerror}") from None
    return context


def tls_cause(error: BaseException, server: str) -> str | None:
    for link in _chain(error):
        if isinstance(link, ssl.SSLCertVerificationError):
            if "mismatch" in link.verify_message:
                return "its TLS certificate is for another host name"
            why = link.verify_message
            return f"its TLS certificate is not trusted ({why}); see {server}_ca_file"
        if isinstance(link, ssl.SSLError) and (reason := getattr(link, "reason", None)):
            if re.search("ALERT_.*(CERTIFICATE|UNKNOWN_CA)", reason):
                return f"it wants a client certificate that it trusts; see {server}_cert_file"
            return f"TLS failed ({reason.lower().replace('_', ' ')}); it may not use TLS"
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
