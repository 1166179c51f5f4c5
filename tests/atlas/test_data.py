import hashlib
import socket

import h5py
import nibabel as nib
import numpy as np
import pytest
from nitransforms.manip import load
from nitransforms.resampling import apply

from bids_dpn.atlas import data as folder
from bids_dpn.atlas.warp import warp_labels
from bids_dpn.cli import fetch
from bids_dpn.errors import DataError, MissingInputError
from bids_dpn.io.images import read_volume
from tests.helpers import AFFINE, LABELS, save, snapshot, write


@pytest.fixture
def offer(server):
    """Return a function that describes a file in the folder that is served."""

    def describe(path):
        urls = tuple(f"{server}/{name}" for name in ("moved", path.name))
        return folder.Download(path.name, f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}", urls)

    return describe


def make_transform(path, matrix, field, centre=(0, 0, 0)):
    """Write an ITK composite, as TemplateFlow's is: an affine, which shifts by 4 mm in x of LPS, and a field."""
    parts = [
        ("CompositeTransform_float_3_3", None, None),
        ("AffineTransform_float_3_3", centre, [*matrix.ravel(), 4, 0, 0]),
        ("DisplacementFieldTransform_float_3_3", [21, 21, 21, -50, -50, -50, 5, 5, 5, *np.eye(3).ravel()], field),
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        for number, (kind, fixed, parameters) in enumerate(parts):
            group = file.create_group(f"TransformGroup/{number}")
            group["TransformType"] = [kind.encode()]
            if fixed:
                group["TransformFixedParameters"] = np.array(fixed, "f8")
                group["TransformParameters"] = np.array(parameters, "f4")
    return path


def with_transform(home, monkeypatch):
    """Put a shift of one voxel in x and y where TemplateFlow keeps its transform."""
    path = make_transform(home / folder.TRANSFORM, np.eye(3), np.tile([0, 4, 0], 21**3))
    monkeypatch.setattr(folder, "TRANSFORM_CHECKSUM", f"md5:{hashlib.md5(path.read_bytes()).hexdigest()}")
    monkeypatch.setattr(folder, "GRID_2009C", (LABELS.shape, AFFINE))
    return path


def test_fetch_downloads_and_warps_once(offer, archive, tmp_path, monkeypatch, capsys):
    sources = {
        "BRAINNETOME": save(tmp_path / "bn.nii.gz", LABELS),
        "BRAINNETOME_SURFACE": write(tmp_path / "bn.dlabel.nii", "labels"),
        "DEV_ATLAS": save(tmp_path / "dev.nii.gz", LABELS),
    }
    for name, path in sources.items():
        monkeypatch.setattr(folder, name, offer(path))
    transform = with_transform(archive, monkeypatch)
    assert fetch.run([]) == 0 and str(tmp_path / "cache") in capsys.readouterr().out
    np.testing.assert_array_equal(read_volume(tmp_path / "cache" / folder.WARPED).data, np.roll(LABELS, (1, 1), (0, 1)))
    for path in (*sources.values(), transform):
        path.unlink()
    assert fetch.run([]) == 0 and not capsys.readouterr().err
    (tmp_path / "cache" / "bn.dlabel.nii").unlink()
    assert fetch.run([]) == 0 and "Only surface runs need it" in capsys.readouterr().err


def test_the_transform_in_templateflow_home_is_used_only_if_whole(offer, archive, tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "BRAINNETOME", offer(save(tmp_path / "bn.nii.gz", LABELS)))
    transform = with_transform(tmp_path / "home", monkeypatch)
    whole = transform.read_bytes()
    transform.write_bytes(whole[:-9])
    with pytest.raises(MissingInputError, match=r"damaged in .*TEMPLATEFLOW_HOME.*status code 404.*bids_dpn_fetch"):
        folder.brainnetome_image("MNI152NLin2009cAsym")
    transform.write_bytes(whole)
    before = snapshot(tmp_path / "home")
    assert read_volume(folder.brainnetome_image("MNI152NLin2009cAsym")).data.max() == 7
    assert snapshot(tmp_path / "home") == before and not list((tmp_path / "cache").glob("*.h5"))


def test_the_warp_agrees_with_nitransforms(tmp_path):
    rng = np.random.default_rng(0)
    shape, affine = (21, 21, 21), nib.affines.from_matvec(np.diag([-5.0, -5, 5]), [50, 50, -50])
    matrix = np.eye(3) + rng.normal(0, 0.1, (3, 3))
    transform = make_transform(tmp_path / "xfm.h5", matrix, rng.normal(0, 3, 3 * 21**3), centre=(3, -7, 5))
    labels = save(tmp_path / "labels.nii.gz", np.pad(rng.integers(1, 246, (12, 10, 8), "i2"), 1))
    reference = nib.Nifti1Image(np.zeros(shape, "u1"), affine)
    expected = np.asarray(apply(load(transform, fmt="itk"), labels, reference, order=0).dataobj)
    np.testing.assert_array_equal(warp_labels(labels, transform, shape, affine).data, expected)
    assert np.count_nonzero(expected) > 300


def test_a_damaged_download_is_not_kept(offer, tmp_path):
    file = offer(path := save(tmp_path / "bn.nii.gz", LABELS))
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(MissingInputError, match=r"bn.nii.gz is not in .*checksum is wrong.*into that folder"):
        folder.fetched(file)
    assert not list((tmp_path / "cache").iterdir())
    nib.Nifti1Image(LABELS + 1, AFFINE).to_filename(tmp_path / "cache" / file.name)
    with pytest.raises(DataError, match="Delete it"):
        folder.fetched(file)


def test_a_silent_server_times_out(offer, monkeypatch):
    monkeypatch.setattr(folder, "TIMEOUT", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(MissingInputError, match="Timeout"):
        folder.fetched(folder.Download("a", "md5:0", (f"http://127.0.0.1:{silent.getsockname()[1]}/a",)))
