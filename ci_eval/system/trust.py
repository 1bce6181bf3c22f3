"""Which certificates are trusted: the system's too, so that a company's own authority needs no setting."""

import functools
import ssl
import sys
import threading
from typing import Any

import truststore

_lock = threading.Lock()


def context() -> ssl.SSLContext:
    """One for the whole process, since reading the authorities costs far more than a handshake."""
    with _lock:
        return _made()


@functools.cache
def _made() -> ssl.SSLContext:
    made: Any = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if sys.platform == "linux":
        # Here truststore only finds the system's files, but it would read them again for each connection, and make
        # one handshake at a time. So we take the plain context that it has filled.
        made = made.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="unused").context
        made.sslsocket_class, made.sslobject_class = ssl.SSLSocket, ssl.SSLObject
    load = functools.cache(made.load_verify_locations)

    def load_once(*arguments: Any) -> None:
        with _lock:
            load(*arguments)

    # urllib3 adds the public authorities for each connection.
    made.load_verify_locations = load_once
    return made  # type: ignore[no-any-return]
