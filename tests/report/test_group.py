import re
import shutil
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from bids_dpn.cli import main
from bids_dpn.formats import RESULTS
from bids_dpn.io.replacing import MANIFEST
from bids_dpn.io.results import SUMMARY, Results
from bids_dpn.report.group import page_of, write_comparison, write_report
from tests.helpers import QUICK, make_people, make_series, results_in, snapshot, write

HOSTILE = '=<img src=x onerror="alert(1)">$\\bad$/../'


class Tags(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.attributes = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.attributes += attrs


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """Run the command once, delete its input, and return its output folder.

    The target is sex, which is also a usual covariate. Age is confounded with it, one participant's motion is unknown,
    and a level of the target and a site have a hostile name.
    """
    root = tmp_path_factory.mktemp("report")
    people = make_people(24)
    people["age"] += np.where(people["sex"] == "F", 20, 0)
    people["mean_fd"] = [np.nan] + [0.1] * 23
    make_series(root / "data", people.replace({"F": HOSTILE, "A": HOSTILE}))
    options = [*QUICK.split(), "--nprocs", "1", "--device", "cpu", "--target", "sex", "--positive", HOSTILE]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BIDS_DPN_DATA", str(root / "none"))
        assert main.run([str(root / "data"), str(root / "out"), "group", *options]) == 0
    shutil.rmtree(root / "data")
    return root / "out"


@pytest.fixture
def page(analysed):
    (path,) = analysed.glob("group_*.html")
    return path.read_text()


@pytest.fixture
def copy(analysed, out):
    """Return the results alone, in another place."""
    shutil.copytree(analysed / "group", out / "group", ignore=shutil.ignore_patterns("figures"))
    return results_in(out)


def test_users_text_stays_text_and_the_page_needs_no_other_file(analysed, page):
    attributes = Tags(page).attributes
    assert "<h1>=&lt;img src=x" in page and "onerror" not in dict(attributes)
    links = [value for name, value in attributes if name in ("src", "href")]
    assert links and all(link.startswith(("data:", "#")) for link in links)
    assert not any(re.search(r'(^|\t)"?=', path.read_text(), re.MULTILINE) for path in analysed.rglob("*.tsv"))


def test_the_report_warns_and_describes_what_ran(page):
    assert "confounded with age" in page and "It was not given to the model" in page
    assert "Head motion is unknown" in page
    assert "Besides the series, it was given site." in page and "2 stratified folds" in page


def test_the_target_is_not_called_a_confound(page):
    assert re.findall(r"confounded with (\w+)", page) == ["age"]


def test_reports_only_rebuilds_the_page_without_the_series(page, copy, app, data, out):
    data.mkdir()
    app("group --reports-only --analysis-name", copy.folder.name)
    assert page_of(copy.folder).read_text() == page


def test_every_analysis_has_its_figure(app, data, out):
    people = make_people(32)
    make_series(data, people.assign(iq=np.random.default_rng(0).normal(size=32), mean_fd=people["age"] / 100))
    app(f"group {QUICK} --repeats 2 --permutations 1 --search-trials 1 --controls site --behavior iq --covariates none")
    drawn = {re.search("desc-(.*)_figure", path.name)[1] for path in results_in(out).folder.glob("figures/*")}
    assert {"stability", "permutations", "search", "controls", "motion"} <= drawn
    assert {"timeline1", "partial1", "plsc1", "fingerprints"} <= drawn


def test_captions_quote_the_numbers_that_ran(page, copy):
    write(copy.folder / SUMMARY, RESULTS.stamped(copy.summary() | {"TopRegions": 3, "Lag": 5.5}))
    copy.write("stimuli", pd.DataFrame({"run": [None], "onset": 10.0, "duration": 4.0, "trial_type": "face"}))
    rebuilt = write_report(copy.folder).read_text()
    assert "in their own top 12." in page
    assert "in their own top 3." in rebuilt and "is drawn 5.5 s late" in rebuilt


@pytest.mark.parametrize("labelled", [True, False])
def test_a_comparison_links_its_analyses_and_leaves_its_results_alone(copy, out, labelled):
    both = Results(out / "group" / "both", "task-film+rest")
    scores = pd.concat(copy.read("metrics").assign(analysis=name, n=24) for name in ("film", "rest"))
    both.write("metrics", scores if labelled else scores.head(0))
    write(both.folder / SUMMARY, RESULTS.stamped({"Prefix": both.prefix}))
    before = snapshot(both.folder)
    first, second = (shutil.copytree(copy.folder, out / "group" / name) for name in ("first", "second"))
    path = write_comparison(both.folder, {"film": first, "rest": second})
    text = path.read_text()
    assert path == page_of(both.folder) == out / "group_both.html"
    assert '<a href="./group_first.html">film</a>' in text and '<a href="./group_second.html#edges">' in text
    assert (">24</td><td>dualpath</td>" in text) == ("image/svg" in text) == labelled
    assert {
        file: content
        for file, content in snapshot(both.folder).items()
        if file.suffix != ".svg" and file.name != MANIFEST
    } == before
