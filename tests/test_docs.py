"""The docs: their commands and examples run, and their links lead somewhere."""

import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest

from bids_dpn import cli
from bids_dpn.options.config import Config, resolve
from bids_dpn.options.usage import options_page
from tests.helpers import ROOT, make_atlas, make_people, make_run, make_series, write, write_series
from tests.stimulus.conftest import make_film, tiny_models  # noqa: F401

pytestmark = pytest.mark.usefixtures("no_figures")

DOCS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = [
    (page.name, line)
    for page in DOCS
    for line in re.findall(r"^ {4}(bids_dpn /.*)", page.read_text().replace("\\\n", ""), re.MULTILINE)
]


def test_the_options_page_is_current():
    assert (ROOT / "docs/options.md").read_text().strip() == options_page(), (
        "python -m bids_dpn.options > docs/options.md"
    )


@pytest.mark.parametrize(("page", "line"), COMMANDS)
def test_every_command_in_the_docs_is_accepted(page, line):
    found = cli.main.make_context("bids_dpn", shlex.split(line, comments=True)[1:]).params
    assert resolve(
        {
            name: value
            for name, value in found.items()
            if name in Config.model_fields and value and name != "config_file"
        }
    )


def test_links_between_the_docs_lead_somewhere():
    links = [(page, link) for page in DOCS for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize(
    "example",
    re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL),
    ids=["findings", "network", "estimator", "regressor"],
)
def test_the_api_examples_run(example):
    assert "assert" in example
    exec(example, {})


def test_the_figure_of_the_api_page_is_drawn_from_stored_results(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/stored/v2/results", tmp_path / "demo/bids_dpn/group/main")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```py\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.DOTALL)[1], {})
    assert (tmp_path / "moment.png").stat().st_size


def run_page(page, root, settings, *more):
    """Run a page's commands under `root`, with a configuration file that makes the model tiny."""
    config = write(root / "c.toml", f"width = 2\nmax_epochs = 1\nfolds = 2\nig_steps = 2\nnprocs = 1\n{settings}")
    for line in (line for name, line in COMMANDS if name == page):
        words = [f"{root}{word}" if word.startswith("/") else word for word in shlex.split(line)[1:]]
        if "--config-file" not in words:
            words += ["--config-file", str(config)]
        assert cli.main.run([*words, *more]) == 0, line
    return len(list(root.glob("out*/group_*.html")))


@pytest.mark.parametrize(("page", "commands", "reports"), [("README.md", 2, 1), ("tutorial.md", 12, 10)])
def test_the_quick_start_and_the_tutorial_run_as_written(page, commands, reports, tmp_path):
    assert sum(name == page for name, _ in COMMANDS) == commands
    for name, first in (("data", 1), ("other", 21)):
        people = make_people(12, first).assign(srs_total=range(12), subtype=np.resize(list("abc"), 12))
        people["age"] = np.repeat([9, 10, 11.5, 12, 14, 15], 2)
        write(tmp_path / name / "participants.tsv", people)
        for seed, person in enumerate(people["participant_id"], first):
            make_run(tmp_path / name, f"{person}_task-film", volumes=120, seed=seed)
    assert run_page(page, tmp_path, f"model = 'dualpath'\natlas = '{make_atlas(tmp_path / 'atlas')}'") == reports


def test_the_recipes_for_public_datasets_run_as_written(tmp_path):
    people, data, rng = make_people(8), tmp_path / "data", np.random.default_rng(0)
    ids, cases = people[["participant_id"]], people["group"] == "patient"
    tables = {
        "ds000228/participants.tsv": ids.assign(Child_Adult=np.where(cases, "child", "adult")),
        "ds000030/participants.tsv": ids.assign(diagnosis=np.where(cases, "SCHZ", "CONTROL"), ScannerSerialNumber=1),
        "HBN_R1_1_Pheno.csv": pd.DataFrame({"EID": people["participant_id"], "Age": people["age"]}),
        "Diagnosis_ClinicianConsensus.csv": ids.assign(
            DX_01=np.where(cases, "Autism Spectrum Disorder", "No Diagnosis Given"), DX_01_Confirmed=1, DX_01_Time=1
        ),
        "abide/Phenotypic_V1_0b_preprocessed1.csv": pd.DataFrame(
            {"SUB_ID": range(1, 9), "DX_GROUP": 2 - cases, "SITE_ID": "NYU", "FILE_ID": "NYU", "SEX": 1}
        ),
        "raw/participants.tsv": people,
    }
    for name, table in tables.items():
        write(data / name, table.to_csv(index=False) if name.endswith(".csv") else table)
    tasks = {"ds000228": ["pixar"], "ds000030": ["rest", "bart"], "hbn": ["movieTP", "movieDM", "rest"]}
    for number, person in enumerate(people["participant_id"], 1):
        for dataset, names in tasks.items():
            for task in names:
                make_run(data / f"{dataset}-fmriprep", f"{person}_task-{task}", seed=number)
        write_series(data / "xcp_d", f"{person}_task-rest", rng.normal(size=(40, 4)), atlas="4S256Parcels")
        write(
            data / f"abide/NYU_{number:07}_rois_cc200.1D",
            pd.DataFrame(rng.normal(size=(40, 4)), columns=["#1", "#2", "#3", "#7"]),
        )
    images = f"atlas = '{make_atlas(tmp_path / 'atlas')}'"
    settings = f"model = 'dualpath'\nskip_attribution = true\n{images}"
    assert run_page("data.md", tmp_path, settings) == 7
    assert run_page("other-apps.md", tmp_path, settings) == 8


def test_the_papers_commands_run_as_written(tmp_path):
    people = make_people(48)
    make_series(tmp_path / "data", people.assign(group=people["group"].replace("patient", "autism")))
    assert run_page("papers.md", tmp_path, "skip_attribution = true\ndropout = 0.5") == 3


def test_the_films_commands_run_as_written(tmp_path, make_film, tiny_models):  # noqa: F811
    make_series(data := tmp_path / "data")
    (data / "stimuli").mkdir()
    shutil.copy(make_film([0, 10, 20]), data / "stimuli/film.mp4")
    pd.DataFrame({"onset": [0, 10], "duration": 10}).to_excel(data / "scenes.xlsx", index=False)
    write(data / "valence.tsv", pd.DataFrame({"onset": range(60), "first": np.sin(range(60))}))
    assert run_page("film.md", tmp_path, "model = 'dualpath'", *tiny_models) == 1
