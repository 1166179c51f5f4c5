"""Keeping one TLS connection's error from closing the others of its thread.

Python's ssl leaves a broken pipe in OpenSSL's error queue, where the next read of any connection finds it
(https://github.com/python/cpython/issues/148594). Dask serves all its connections from one thread.
"""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SPARE_CONTEXT = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)


def _forget_errors() -> None:
    """Empty this thread's error queue, as preparing any new connection does."""
    _SPARE_CONTEXT.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=True)


class _Socket(ssl.SSLSocket):
    def read(self, *arguments: Any, **keywords: Any) -> bytes:
        _forget_errors()
        return super().read(*arguments, **keywords)

    def send(self, *arguments: Any, **keywords: Any) -> int:
        _forget_errors()
        return super().send(*arguments, **keywords)


@contextmanager
def separate_errors() -> Iterator[None]:
    """Let each connection that is opened in this block raise only its own errors."""
    usual = ssl.SSLContext.sslsocket_class
    ssl.SSLContext.sslsocket_class = _Socket
    try:
        yield
    finally:
        ssl.SSLContext.sslsocket_class = usual
