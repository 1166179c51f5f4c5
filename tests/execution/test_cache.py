import shutil

import pytest

from bids_dpn.evaluation import engine
from bids_dpn.execution import cache
from bids_dpn.execution.cache import PACKAGE, code_key
from tests.helpers import make_series, prepare, write

fresh_key = code_key.__wrapped__


@pytest.fixture
def package(tmp_path):
    return shutil.copytree(PACKAGE, tmp_path / "bids_dpn", ignore=shutil.ignore_patterns("__pycache__"))


def test_the_key_does_not_depend_on_where_the_package_is_installed(package):
    assert fresh_key(package) == fresh_key()


@pytest.mark.parametrize(
    "name", ["types.py", "stats/linear.py", "models/kernels/dense.py", "report/text/numerals.py", "new/deep/module.py"]
)
def test_the_key_changes_with_a_source_file_wherever_it_lies(name, package):
    before = fresh_key(package)
    write(package / name, "CHANGED = True\n")
    assert fresh_key(package) != before


def test_the_key_changes_with_a_numerical_library(monkeypatch):
    before = fresh_key()
    monkeypatch.setattr(cache, "version", lambda name: "0.0")
    assert fresh_key() != before


def test_a_fit_is_done_again_after_the_code_changes(data, package, fits, monkeypatch):
    make_series(data)
    scheme = prepare(data).scheme
    jobs = scheme.fits("majority", scheme.splits())
    monkeypatch.setattr(engine, "code_key", lambda: fresh_key(package))
    scheme.engine.run(jobs, "")
    scheme.engine.run(jobs, "")
    assert len(fits) == 2
    write(package / "cohort/resampling.py", "CHANGED = True\n")
    scheme.engine.run(jobs, "")
    assert len(fits) == 4
