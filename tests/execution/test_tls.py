"""TLS connections that share a thread, as Dask's do."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed.security import Security

from bids_dpn.execution.tls import separate_errors


def connect(security):
    near, far = socket.socketpair()
    with ThreadPoolExecutor() as pool:
        listening = security.get_listen_args("scheduler")["ssl_context"]
        server = pool.submit(listening.wrap_socket, far, server_side=True)
        return security.get_connection_args("client")["ssl_context"].wrap_socket(near), server.result()


def test_a_broken_pipe_leaves_the_other_connections_open():
    security = Security.temporary()
    with separate_errors():
        (broken, gone), (sound, peer) = connect(security), connect(security)
    with broken, sound, peer:
        peer.send(b"x")
        assert sound.recv(1) == b"x"  # which ends the handshake, whose last messages would clear the error
        gone.close()
        with pytest.raises(OSError):
            broken.send(b"lost")
        sound.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            sound.recv(1)
