import functools
import http.server
import threading

import pytest

from bids_dpn.atlas.archive import CLIENT_OPTIONS


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serve the test's folder on loopback, and start with an empty data folder."""
    monkeypatch.setenv("BIDS_DPN_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Quiet, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()
    server.server_close()


@pytest.fixture
def archive(server, tmp_path, monkeypatch):
    """Return a folder that TemplateFlow's client takes for its server. TEMPLATEFLOW_HOME is `home` beside it."""
    monkeypatch.setitem(CLIENT_OPTIONS, "s3_root", f"{server}/archive")
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "home"))
    return tmp_path / "archive"
