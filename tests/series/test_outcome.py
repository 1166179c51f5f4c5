import numpy as np
import pytest

from bids_dpn.errors import CannotWriteError, MissingInputError
from bids_dpn.io.dataset import open_dataset
from bids_dpn.options.groups import Extraction, Selection
from bids_dpn.series.batch import report_failures
from bids_dpn.series.outcome import Cause, Excluded, Failed, Series
from bids_dpn.series.sources import find_sources
from tests.helpers import make_atlas, make_run


@pytest.fixture
def only_job(data, out, tmp_path):
    def find():
        options = Extraction(atlas=str(make_atlas(tmp_path / "atlas")))
        (source,) = find_sources(open_dataset(data, out, None), Selection(), options)
        return source.jobs[0]

    return find


def test_a_sound_run_gives_a_series_with_its_measures_and_recipe(only_job, data):
    make_run(data, fd=np.full(80, 0.1))
    job = only_job()
    assert job.current() is None and job.preview()[0].path is None
    outcome = job.execute()
    assert isinstance(outcome, Series) and outcome.path.is_file() and outcome.recipe.settings["smoothing"] == 6
    measures = outcome.measures
    assert (measures.repetition_time, measures.volumes, measures.repaired) == (2, 80, 0)
    assert measures.mean_fd == pytest.approx(0.1)
    assert job.current().path == outcome.path and report_failures([outcome]) == 0


def test_too_much_motion_is_an_exclusion_that_is_remembered_and_no_error(only_job, data):
    make_run(data, fd=3.0)
    job = only_job()
    outcome = job.execute()
    assert isinstance(outcome, Excluded) and outcome.reason.cause == Cause.TOO_MUCH_MOTION
    assert job.current() == outcome == job.preview()[0] and report_failures([outcome]) == 0


def test_a_broken_file_is_a_failure_that_is_recorded_and_tried_again(only_job, data):
    bold, _, _ = make_run(data)
    bold.write_bytes(b"<html>")
    job = only_job()
    outcome = job.execute()
    assert isinstance(outcome, Failed) and str(outcome.reason).startswith(f"unreadable: {bold}")
    assert job.files.outcome() == outcome and job.current() is None and report_failures([outcome]) == 65


@pytest.mark.parametrize(("kind", "code", "unwritable"), [(MissingInputError, 65, False), (CannotWriteError, 73, True)])
def test_a_failure_lies_with_the_data_unless_the_output_cannot_be_written(kind, code, unwritable):
    failed = Failed.of(kind("the cause"))
    assert (failed.message, failed.exit_code, failed.unwritable) == ("the cause", code, unwritable)
