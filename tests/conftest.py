import gc
import logging
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

from bids_dpn.cli import main
from bids_dpn.evaluation import engine
from bids_dpn.execution.interpreter import relax_garbage_collection
from bids_dpn.report import drawing
from tests.helpers import SHARED, write

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
relax_garbage_collection()  # as the command does
torch.set_num_threads(1)
threadpool_limits(1)


@pytest.fixture(autouse=True)
def _quick_collections():
    """Keep what is already imported out of garbage collection, which statsmodels forces in each Holm correction."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _offline(monkeypatch, tmp_path_factory):
    """Use the filled data folder, so that no test downloads anything."""
    monkeypatch.setenv(
        "BIDS_DPN_DATA", str(SHARED / "atlases" if SHARED.is_dir() else tmp_path_factory.getbasetemp() / "none")
    )
    yield
    logging.getLogger("bids_dpn").handlers = []


@pytest.fixture
def no_figures(monkeypatch, tmp_path_factory):
    """Spare the group's reports the time of drawing. The timeline, on which a film's scenes lie, is left blank."""
    blank = write(tmp_path_factory.getbasetemp() / "blank.svg", "<svg/>")
    monkeypatch.setattr(drawing, "save", lambda results, figures: {"signal1": blank})


@pytest.fixture
def fits(monkeypatch):
    """Record the model of every fit that is performed."""
    done, fit = [], engine.fit

    def recorded(spec, *rest):
        done.append(spec.model)
        return fit(spec, *rest)

    monkeypatch.setattr(engine, "fit", recorded)
    return done


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def app(data, out, capsys):
    """Run the command on `data`, in this process. Text is split at spaces; a path or a list is passed as it is."""

    def run(*parts, source=data, output=out, code=0):
        words = [
            word
            for part in parts
            for word in ([str(part)] if isinstance(part, Path) else part if isinstance(part, list) else part.split())
        ]
        capsys.readouterr()
        got = main.run([str(source), str(output), words[0], "--nprocs", "1", "--device", "cpu", *words[1:]])
        said = "".join(capsys.readouterr())
        assert got == code, said
        return said

    return run
