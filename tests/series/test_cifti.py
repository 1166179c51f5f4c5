import shutil
import tracemalloc
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel import cifti2
from nilearn import signal
from PIL import Image

from bids_dpn import extract_run
from bids_dpn.analyses.transfer import _series_differences
from bids_dpn.atlas.anatomy import anatomy_of
from bids_dpn.atlas.data import BRAINNETOME_SURFACE, DEV_ATLAS
from bids_dpn.atlas.networks import by_overlap, dev_atlas
from bids_dpn.atlas.regions import brainnetome_regions, load_atlas, read_parcellation
from bids_dpn.errors import DataError
from bids_dpn.io import cifti
from bids_dpn.io.names import Name
from bids_dpn.series.confounds import MOTION, TISSUE
from bids_dpn.series.reading import read_series
from tests.helpers import (
    AFFINE,
    INPUTS,
    NAMES,
    QUICK,
    SHARED,
    make_atlas,
    make_people,
    make_run,
    needs_shared,
    page_in,
    prepare,
    results_in,
    tsv,
    write,
)
from tests.series.dense import LABELS, VOXELS, brain, make_dense_run, make_dlabel, save

REAL = INPUTS / "cifti"
DTSERIES = REAL / "sub-01_task-mixedgamblestask_run-02_space-fsLR_den-91k_bold.dtseries.nii"
AS_IT_IS = {"high_pass": 0, "low_pass": 0, "denoise": ["none"], "fd_thresh": 0}


@pytest.fixture
def dlabel(tmp_path):
    return make_dlabel(tmp_path / "atlas" / "atlas-Toy_dseg.dlabel.nii")


@pytest.fixture
def real_atlases(tmp_path, monkeypatch):
    """Fill a data folder that has the surface atlas too."""
    (folder := tmp_path / "atlases").mkdir()
    for path in (*(SHARED / "atlases").glob("*.nii.gz"), REAL / BRAINNETOME_SURFACE.name):
        (folder / path.name).symlink_to(path)
    assert (folder / DEV_ATLAS.name).exists()
    monkeypatch.setenv("BIDS_DPN_DATA", str(folder))


@pytest.fixture(scope="module")
def real_axis():
    return nib.load(DTSERIES).header.get_axis(1)


def means(bold, atlas):
    return load_atlas(atlas).region_means(bold, cifti.open_cifti(bold, "dtseries"), None, 0)


def identities(axis):
    """Name each greyordinate by its structure and its vertex or voxel."""
    return list(zip(axis.name.tolist(), axis.vertex.tolist(), map(tuple, axis.voxel.tolist()), strict=True))


def names_by_nibabel(path, axis):
    """Return the name that a dlabel file gives each greyordinate of an axis, or ''. Its XML may follow a bad header."""
    with path.open("rb") as file:
        header = nib.Nifti2Header.from_fileobj(file, check=False)
    labels = np.fromfile(path, header.get_data_dtype(), offset=header.get_data_offset()).astype(int)
    xml = header.extensions[0].get_content()
    table = xml.get_axis(0).label[0]
    named = {place: table[label][0] for place, label in zip(identities(xml.get_axis(1)), labels, strict=True) if label}
    return np.array([named.get(place, "") for place in identities(axis)])


@needs_shared
@pytest.mark.parametrize(
    ("filename", "count"),
    [
        (BRAINNETOME_SURFACE.name, 246),
        ("fsaverage.BN_Atlas.32k_fs_LR.dlabel.nii", 210),
        ("Schaefer2018_200Parcels_17Networks_order.dlabel.nii", 200),
    ],
)
def test_each_regions_signal_comes_out_under_its_name(filename, count, real_axis, real_atlases, data, tmp_path):
    names, columns = np.unique(names_by_nibabel(REAL / filename, real_axis), return_inverse=True)
    planted = pd.DataFrame(np.random.default_rng(0).normal(size=(16, len(names))), columns=names)
    _, confounds = make_dense_run(data, values=np.zeros((16, len(LABELS)), "f4"))
    bold = shutil.copyfile(DTSERIES, tmp_path / DTSERIES.name)
    with bold.open("r+b") as file:  # the real header, over new values
        file.seek(cifti.open_cifti(bold, "dtseries").header.get_data_offset())
        file.write((500 + planted.to_numpy()[:, columns]).tobytes("F"))
    series = extract_run(bold, None, confounds, 2.0, atlas=REAL / filename, cleaning=AS_IT_IS)
    assert sorted(series) == names[1:].tolist() and series.shape[1] == count
    expected = signal.clean(planted[series.columns].to_numpy(), standardize="zscore_sample")
    np.testing.assert_allclose(series, expected, atol=1e-8)
    if count == 246:
        by_default, regions = extract_run(bold, None, confounds, 2.0, cleaning=AS_IT_IS), brainnetome_regions()
        np.testing.assert_array_equal(by_default[regions["name"]], series[regions["label"]])


@needs_shared
def test_surface_regions_lie_where_the_volumes_do(real_atlases):
    atlas, regions = load_atlas(None, "fsLR"), brainnetome_regions()
    distances = np.linalg.norm(atlas.centroids().to_numpy() - regions[["x", "y", "z"]].to_numpy(), axis=1)
    assert np.median(distances) < 3 and distances.max() < 15
    bare = read_parcellation("BN", "fsLR", REAL / BRAINNETOME_SURFACE.name, None)
    assert (by_overlap(bare, dev_atlas())["network"] == regions["network"]).mean() > 0.8
    in_volume = {view.title: view for view in load_atlas(None, "MNI152NLin6Asym").views()}
    for view in atlas.views():
        labelled = (view.labels > 0) & (in_volume[view.title].labels > 0)
        assert (view.labels == in_volume[view.title].labels)[labelled].mean() > 0.7


def test_cleaning_agrees_with_nilearn(data, dlabel):
    bold, confounds = make_dense_run(data)
    values = nib.load(bold).get_fdata()
    averaged = np.column_stack([values[:, label == LABELS].mean(axis=1) for label in (1, 2, 3, 7)])
    regressors = tsv(confounds)[MOTION + TISSUE].to_numpy()
    expected = signal.clean(averaged, confounds=regressors, standardize="zscore_sample", filter=False)
    series = extract_run(bold, None, confounds, 2.0, atlas=dlabel, cleaning={"high_pass": 0, "low_pass": 0})
    assert list(series) == NAMES
    np.testing.assert_allclose(series, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
def test_greyordinates_are_matched_by_identity(dtype, data, dlabel, monkeypatch):
    """The run has its hemispheres the other way round, its rows shuffled, and its voxels on a mirrored grid."""
    monkeypatch.setattr(cifti, "BLOCK_BYTES", 1000)
    rng = np.random.default_rng(0)
    order = np.concatenate([start + rng.permutation(size) for start, size in ((30, 30), (60, 12), (0, 30))])
    mirror = nib.affines.from_matvec(np.diag([-1, 1, 1]), [11, 0, 0])
    axis = brain(voxels=VOXELS * [-1, 1, 1] + [11, 0, 0], affine=AFFINE @ mirror)[order]
    bold, _ = make_dense_run(data, values=rng.normal(1e4, 10, (40, 72)), axis=axis, dtype=dtype)
    stored = nib.load(bold).get_fdata()
    expected = np.column_stack([stored[:, LABELS[order] == label].mean(axis=1) for label in (1, 2, 3, 7)])
    np.testing.assert_allclose(means(bold, dlabel).series, expected, rtol=1e-8)


def test_empty_broken_and_absent_greyordinates_lower_coverage(data, dlabel):
    values = np.random.default_rng(0).normal(1000, 10, (40, 60)).astype("f4")
    values[:, :3], values[0, 3], values[9, 4], values[0, 5], values[:, 15:22] = 0, np.nan, np.inf, 0, 0
    bold, confounds = make_dense_run(data, values=values, axis=brain()[:60])
    found = means(bold, dlabel)
    np.testing.assert_allclose(found.coverage, [10 / 15, 5 / 12, 1, 0])
    np.testing.assert_allclose(found.series[:, 0], values[:, 5:15].mean(axis=1), rtol=1e-6)
    series = extract_run(bold, None, confounds, 2.0, atlas=dlabel, cleaning=AS_IT_IS)
    assert series.isna().all().tolist() == [False, True, False, True]


def test_memory_does_not_grow_with_the_run(data, tmp_path):
    axis = cifti2.BrainModelAxis.from_surface(np.arange(4000), 4000, "CortexLeft")
    atlas = make_dlabel(tmp_path / "a.dlabel.nii", np.repeat([1, 2], 2000), axis)
    bold, _ = make_dense_run(data, values=np.ones((4000, 4000), "f4"), axis=axis)
    tracemalloc.start()
    means(bold, atlas)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < bold.stat().st_size / 8


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: content[:-100], "ends early"),
        (lambda content: content[:300], "cannot be read as a CIFTI-2 file"),
        (lambda content: content.replace(b'Version="2.0"', b'Version="1.0"'), "CIFTI-1"),
        (lambda content: content.replace(b">5 6 7", b">99 77"), "outside its grid"),
        (lambda content: content.replace(b'Vertices="40"', b'Vertices="50"'), "50 vertices in one and 40"),
        (lambda content: content.replace(b"TYPE_SERIES", b"TYPE_LABELS"), "not a dtseries"),
        (lambda content: content[:56] + np.int64(10**6).tobytes() + content[64:], "the limit is 20,000"),
    ],
)
def test_a_bad_run_is_refused_by_name(damage, words, data, dlabel):
    bold, confounds = make_dense_run(data)
    bold.write_bytes(damage(bold.read_bytes()))
    with pytest.raises(DataError, match=f"{bold.name}.*{words}"):
        extract_run(bold, None, confounds, 2.0, atlas=dlabel)


def test_voxels_of_another_size_are_refused(data, dlabel):
    bold, _ = make_dense_run(data, axis=brain(affine=AFFINE * [0.5, 0.5, 0.5, 1]))
    with pytest.raises(DataError, match="voxels differ"):
        means(bold, dlabel)


def test_a_table_is_joined_to_a_dlabel_by_name(tmp_path):
    names = {1: "b", 2: "a", 3: "c", 7: "Medial_Wall", 9: "unused"}
    path = make_dlabel(tmp_path / "toy.dlabel.nii", names=names)
    assert load_atlas(path).regions.to_numpy().tolist() == [[1, "b"], [2, "a"], [3, "c"]]
    table = pd.DataFrame({"index": [1, 2, 3], "label": list("ABC"), "cifti_label": list("abc"), "network": list("xyz")})
    write(tmp_path / "toy.tsv", table)
    assert load_atlas(path).regions[["index", "name", "network"]].to_numpy().tolist()[0] == [1, "B", "y"]


def make_both_kinds(data):
    people = make_people(8)
    write(data / "participants.tsv", people)
    for seed, person in enumerate(people["participant_id"]):
        make_run(data, f"{person}_task-film", seed=seed)
        make_dense_run(data, f"{person}_task-film", seed=seed)


@pytest.fixture
def toy_brainnetome(dlabel, tmp_path, monkeypatch):
    """Stand in for the default atlas in both its forms."""
    images = {"fsLR": dlabel, "MNI152NLin6Asym": make_atlas(tmp_path / "atlas")}
    monkeypatch.setattr("bids_dpn.atlas.regions.brainnetome_image", images.get)


@pytest.mark.usefixtures("toy_brainnetome")
def test_the_surface_is_used_unasked_only_without_volumes_and_never_mixed(app, data, out):
    def spaces():
        return [Name.of(path)["space"] for path in sorted(out.glob("sub-*/func/*timeseries.tsv"))]

    make_both_kinds(data)
    for path in data.glob("sub-01/func/*MNI*"):
        path.unlink()
    assert "cannot be mixed" in app("participant", code=65) and spaces() == ["MNI152NLin6Asym"] * 7
    assert "--smoothing 4 has no effect" in app("participant --participant-label 01 --smoothing 4")
    assert spaces()[0] == "fsLR"
    assert "surface (sub-01_task-film) and from volumes" in app("group --model none", code=64)
    assert "cannot be mixed" in app("group --model none", source=out, output=out.with_name("other"), code=64)


@pytest.mark.usefixtures("toy_brainnetome")
def test_the_group_level_keeps_to_the_surface_that_was_extracted(app, data):
    make_both_kinds(data)
    app("participant --space fsLR")
    assert "Extraction of" not in app("group --model none --skip-qc --dry-run")
    source = prepare(data, skip_qc=True).plan.source
    assert source.inherited["space"] == "fsLR" and source.jobs[0].settings.smoothing == 0


@pytest.mark.usefixtures("no_figures")
def test_a_surface_study_runs_through_both_levels(app, data, out, dlabel):
    make_both_kinds(data)
    app("participant --atlas", dlabel)
    assert "without smoothing, the fsLR greyordinates" in (out / "logs" / "CITATION.md").read_text()
    assert "Atlas coverage" in (out / "sub-01.html").read_text()
    dlabel.unlink()
    assert "participant level first" not in app(f"group {QUICK}")
    results = results_in(out)
    kept = nib.load(results.label_image())
    assert kept.header.get_axis(1) == brain() and kept.header.get_axis(0).label[0][7][0] == NAMES[-1]
    np.testing.assert_array_equal(kept.get_fdata()[0], LABELS)
    assert read_parcellation("Toy", "fsLR", results.label_image(), None).views()[3].labels.max() == 7
    maps = sorted(results.folder.glob("maps/*.dscalar.nii"))
    assert "without smoothing, the fsLR greyordinates" in page_in(out)
    assert maps and not list(results.folder.glob("maps/*.gz"))
    painted = pd.Series(nib.load(maps[0]).get_fdata()[0]).groupby(LABELS)
    assert (painted.nunique() == 1).all() and painted.first()[0] == 0 and painted.first().nunique() == 5


@pytest.mark.usefixtures("toy_brainnetome")
def test_a_model_of_volumes_that_scores_the_surface_says_so(data):
    make_both_kinds(data)
    here = prepare(data, skip_qc=True, space="fsLR")
    study = SimpleNamespace(cleaning=here.loaded.cleaning, repair=None, task="film", atlas_keys={"fsLR": "key"})
    assert not list(_series_differences(study, here.sample, here.loaded))
    study.atlas_keys = {"MNI152NLin6Asym": "key"}
    (note,) = _series_differences(study, here.sample, here.loaded)
    assert "trained on series from volumes, and these are from the surface" in note


def test_a_cortex_on_an_unknown_mesh_has_no_anatomy(tmp_path):
    atlas = load_atlas(make_dlabel(tmp_path / "a.dlabel.nii", LABELS[:60], brain()[:60]))
    assert len(atlas.regions) == 3 and anatomy_of(atlas.regions, atlas).empty


@needs_shared
def test_the_quality_picture_shows_the_real_runs_empty_vertices(app, data, out, real_atlases):
    bold, _ = make_dense_run(data, values=np.zeros((16, len(LABELS)), "f4"))
    shutil.copyfile(DTSERIES, bold)
    app("participant --high-pass 0 --low-pass 0 --denoise none")
    coverage = tsv(next(out.glob("sub-01/func/*coverage*.tsv")))["coverage"]
    assert len(coverage) == 246 and 0.9 < coverage.mean() < 1
    red, _, blue = np.asarray(Image.open(next(out.glob("sub-01/figures/*coverage*"))), int).transpose(2, 0, 1)
    assert 0 < (red > blue + 50).sum() < (blue > red + 20).sum() / 20


def make_ptseries(path, values, step=0.8):
    axis = brain()
    parcels = [(name, axis[label == LABELS]) for name, label in zip(NAMES, (1, 2, 3, 7), strict=True)]
    return save(path, values, cifti2.SeriesAxis(0, step, len(values)), cifti2.ParcelsAxis.from_brain_models(parcels))


def test_ptseries_are_ready_made_series_with_their_own_atlas(data):
    write(data / "participants.tsv", people := make_people(8))
    values = np.random.default_rng(0).normal(size=(8, 40, 4)).astype("f4")
    for person, series in zip(people["participant_id"], values, strict=True):
        make_ptseries(data / person / "func" / f"{person}_task-film_atlas-Toy_timeseries.ptseries.nii", series)
    prepared = prepare(data)
    assert prepared.loaded.regions["name"].tolist() == NAMES and prepared.sample.cohort.tr == 0.8
    read = prepared.loaded.signals["sub-03_task-film"].values
    np.testing.assert_allclose(read, (values[2] - values[2].mean(0)) / values[2].std(0), atol=1e-5)
    rows, coordinates = prepared.loaded.atlas.points()
    np.testing.assert_allclose(coordinates[rows == 3], nib.affines.apply_affine(AFFINE, VOXELS))
    make_ptseries(next(data.glob("sub-01/func/*")), values[0], step=1.0)
    assert "RepetitionTime" in prepare(data).loaded.outcomes["sub-01_task-film"].message


@needs_shared
def test_a_real_ptseries_is_read_as_nibabel_reads_it(data):
    path = data / "sub-1" / "func" / "sub-1_task-rest_atlas-Schaefer_timeseries.ptseries.nii"
    path.parent.mkdir(parents=True)
    path.symlink_to(REAL / "hcp_schaefer400.ptseries.nii")
    read, image = read_series(Name.of(path), data).signal, nib.load(path)
    values = image.get_fdata()
    assert read.columns == tuple(image.header.get_axis(1).name)
    np.testing.assert_allclose(read.values, (values - values.mean(0)) / values.std(0), atol=1e-5)
    centres = load_atlas(path).centroids()
    assert ((centres["x"] < 0) == centres.index.str.contains("_LH_"))[:400].all()
