"""The report in a real browser: the timeline, the keyboard, copying, links, downloads, print and phones."""

import io
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bids_dpn import load_results
from bids_dpn.cli import main
from tests.helpers import LABELS, QUICK, SPACE, make_people, save, write, write_series

HOSTILE = "</script><img src=x onerror=document.title='run'>"
VOLUMES, TR, ONSET, LAG = 80, 2.0, 10, 4
A4_WIDTH = 700  # pixels between the margins
NAMES = ["R1", "R2", "R3", "R4"]


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    """Analyse a film in whose second scene patients respond in the first region."""
    root = tmp_path_factory.mktemp("browser")
    people, rng = make_people(60), np.random.default_rng(0)
    write(root / "data/participants.tsv", people.assign(mean_fd=rng.uniform(0.1, 0.2, 60)))
    for row in people.itertuples():
        values = rng.normal(size=(VOLUMES, 4))
        values[42:50, 0] += 3 * (row.group == "patient")
        write_series(root / "data", f"{row.participant_id}_task-film", values, columns=NAMES)
    labels = np.searchsorted(np.unique(LABELS), LABELS).astype("i2")
    affine = np.diag([12.0, 12, 12, 1])
    affine[:3, 3] = -6 * np.array(LABELS.shape)
    atlas = save(root / f"tpl-{SPACE}_atlas-Toy_dseg.nii.gz", labels, affine)
    table = pd.DataFrame({"index": [1, 2, 3, 4], "name": NAMES, "network": ["DMN_1", "DMN_1", "VIS_2", "VIS_2"]})
    write(root / f"tpl-{SPACE}_atlas-Toy_dseg.tsv", table)
    for colour in ("red", "green", "blue"):
        Image.new("RGB", (32, 18), colour).save(root / f"{colour}.png")
    scenes = {"onset": [0, 60, 90], "duration": [60, 30, 40], "caption": ["Before", HOSTILE, "After"]}
    write(root / "scenes.tsv", pd.DataFrame(scenes).assign(frame=["red.png", "green.png", "blue.png"]))
    options = f"group {QUICK} --nprocs 1 --device cpu --stimulus-onset {ONSET} --controls motion maps".split()
    files = ["--atlas", str(atlas), "--annotation-file", str(root / "scenes.tsv")]
    assert main.run([str(root / "data"), str(root / "out"), *options, *files]) == 0
    return root / "out"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, output):
    page, faults = browser.new_page(offline=True, viewport={"width": 1200, "height": 800}), []
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    page.goto(next(output.glob("group_*.html")).as_uri())
    page.wait_for_selector("#chart .mean", state="attached")
    yield page
    assert not faults and page.title() != "run"
    page.close()


def point_at(page, seconds):
    width = page.locator("#chart").bounding_box()["width"]
    page.hover("#chart", position={"x": 42 + (width - 54) * seconds / (VOLUMES * TR), "y": 90})
    return page.inner_text("#screen")


def brain(page):
    return page.evaluate("[...document.querySelectorAll('#brain canvas')].map(canvas => canvas.toDataURL()).join()")


def test_the_first_screen_says_when_where_which_way_and_how_much(page):
    box = page.locator("#result .headline").bounding_box()
    assert box["y"] + box["height"] < 800
    sentence = (
        r"The response was higher in the patient group than in the control group near (left|right|bilateral) [a-z /]+ "
        rf"\(region 1\) from 84 to 100 s \(d = \d.*\), while “{re.escape(HOSTILE)}” was on screen."
    )
    assert re.search(sentence, page.inner_text("#result"))
    sections = page.locator("h2").all_inner_texts()
    assert sections[1:] == ["Prediction", "What the model uses", "Cohort", "Methods"] and "signal" in sections[0]


@pytest.mark.parametrize(
    ("seconds", "when", "caption"),
    [
        (13, "Scan 12.0 s, before the film", None),
        (15, "Scan 14.0 s, film 0.0 s", "Before"),
        (75, "Scan 74.0 s, film 60.0 s", HOSTILE),
        (143, "Scan 142.0 s, film 128.0 s", "After"),
        (145, "Scan 144.0 s, after the film", None),
    ],
)
def test_pointing_gives_both_times_and_only_scenes_of_the_film(page, seconds, when, caption):
    shown = point_at(page, seconds)
    assert when in shown and (caption in shown if caption else "Scene" not in shown)
    assert page.locator("#screen img").count() == bool(caption)


def test_the_timeline_draws_the_tables_values_and_follows_the_chosen_region(page, output):
    means = load_results(output).means.query("statistic == 'mean' and volume == 45").set_index("group")

    def matches(column):
        shown = re.search(r"Signal: patient (\S+), control (\S+)", point_at(page, 91)).groups()
        return np.allclose(np.array(shown, float), means[column][["patient", "control"]], atol=0.011)

    assert matches("signal_1") and page.locator("#chart .band").count() == 2
    during, line = brain(page), page.get_attribute("#chart .mean", "d")
    point_at(page, 20)
    assert brain(page) != during
    page.select_option("#region", "2")
    assert matches("signal_3") and not matches("signal_1") and page.get_attribute("#chart .mean", "d") != line
    page.click("#jumps button")
    course = load_results(output).means.query("statistic == 'mean'").pivot(index="time", columns="group")["signal_1"]
    widest = (course["patient"] - course["control"]).abs().idxmax()
    assert page.input_value("#region") == "0" and f"Scan {widest:.1f} s" in page.inner_text("#screen")


@pytest.mark.parametrize("width", [1200, 360])
def test_the_timeline_is_readable_and_uncovered_at_any_width(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.wait_for_function("chart.viewBox.baseVal.width === chart.clientWidth")
    point_at(page, 91)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    heights = page.eval_on_selector_all("#chart text", "all => all.map(text => text.getBoundingClientRect().height)")
    assert min(heights) >= 11
    chart, below = (page.locator(part).bounding_box() for part in ("#chart", "#pointed"))
    assert chart["y"] + chart["height"] <= below["y"] and chart["x"] + chart["width"] <= width


def test_the_keyboard_sorts_moves_on_copies_and_steps_through_time(page):
    page.evaluate("addEventListener('keydown', event => window.cancelled ||= event.defaultPrevented)")
    page.evaluate("addEventListener('copy', () => window.copied = getSelection().toString())")
    heading = page.locator("th:text-is('AUC')").first
    heading.focus()
    page.evaluate("getSelection().selectAllChildren(document.querySelector('h1'))")
    page.keyboard.press("Control+c")
    assert page.evaluate("window.copied").strip() == page.inner_text("h1")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.textContent") == "Accuracy" and not page.evaluate("window.cancelled")
    for key, order in (("Enter", 1), (" ", -1)):
        heading.press(key)
        cells = heading.locator("xpath=ancestor::table").locator("tbody td:nth-child(2)").all_inner_texts()
        scores = [float(cell.split()[0]) for cell in cells]
        assert scores == sorted(scores)[::order] and len(set(scores)) > 1
    point_at(page, 91)
    page.press("#slider", "ArrowRight")
    assert "Scan 92.0 s" in page.get_attribute("#slider", "aria-valuetext")


def test_every_link_leads_somewhere(page):
    targets = page.eval_on_selector_all("a:not([download])", "links => links.map(link => link.getAttribute('href'))")
    assert len(targets) > 8 and all(page.locator(target).count() == 1 for target in targets)
    page.click("#result a:text-is('Prediction')")
    assert abs(page.locator("#performance").bounding_box()["y"]) < 5


def test_every_figure_and_table_has_its_download(page):
    assert page.locator("a[download$='.svg']").count() == page.locator("img.plot").count() > 5
    assert page.locator("a[download$='.tsv']").count() == page.locator("table").count() > 5

    def downloaded(selector):
        with page.expect_download() as download:
            page.click(selector)
        return download.value.path().read_text("utf-8")

    table = pd.read_csv(io.StringIO(downloaded("a[download='moment1.tsv']")), sep="\t")
    assert table[["Name in the atlas", "Network", "Higher in"]].to_numpy().tolist() == [
        ["R1", "default mode 1", "patient"]
    ]
    figure = ElementTree.fromstring(downloaded("a[download$='desc-roc_figure.svg']"))
    assert "True positive rate" in [text.text for text in figure.iter("{http://www.w3.org/2000/svg}text")]


def test_print_cuts_off_nothing_and_unfolds_everything(page):
    page.evaluate("addEventListener('beforeprint', () => window.shut = document.querySelector('details:not([open])'))")
    folded = page.locator("details:not([open])").count()
    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})
    page.emulate_media(media="print")
    edges = page.eval_on_selector_all(
        "table, img", "all => all.map(part => part.checkVisibility() ? part.getBoundingClientRect().right : null)"
    )
    assert None not in edges and max(edges) <= A4_WIDTH
    assert page.pdf(page_ranges="1").startswith(b"%PDF") and page.evaluate("window.shut") is None
    assert page.locator("details:not([open])").count() == folded > 0


def test_no_name_of_a_column_reaches_the_reader(page):
    page.evaluate("document.querySelectorAll('code').forEach(code => code.remove())")
    page.evaluate("document.querySelectorAll('details').forEach(section => section.open = true)")
    text = page.inner_text("body")
    assert "Head motion:" in text and "score without the top regions" in text
    assert re.findall(r"\w+_\w+|dcor2", text.replace("bids_dpn", "")) == []
