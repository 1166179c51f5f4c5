"""The .1D files of ABIDE Preprocessed."""

import re
from pathlib import Path

from bids_dpn.io.names import Name

FILE_NAME = re.compile(r"(?P<site>[A-Za-z]+)(?P<sample>\w*?)_(?P<subject>\d+)_rois_(?P<atlas>[a-zA-Z0-9]+)\.1D")
PIPELINE = re.compile("ccs|cpac|dparsf|niak|(no)?filt_(no)?global")
MOST_FOLDERS_DEEP = 4  # the download has Outputs/pipeline/strategy/rois_atlas
# ABIDE I's files do not hold their repetition time, which its site descriptions give.
SITE_REPETITION_TIMES = {
    **dict.fromkeys(["Caltech", "CMU", "NYU", "SDSU", "Stanford", "Trinity", "UM", "USM", "Yale"], 2.0),
    **{"KKI": 2.5, "Leuven": 1.667, "MaxMun": 3.0, "OHSU": 2.5, "Olin": 1.5, "Pitt": 1.5, "SBL": 2.2, "UCLA": 3.0},
}
SAMPLE_REPETITION_TIMES = {"CMU_b": 1.5}  # samples that differ from the rest of their site


def find(root: Path) -> list[Name]:
    """Name the files as runs. The folders that name their pipeline and strategy become their desc."""
    paths = [path for depth in range(MOST_FOLDERS_DEEP + 1) for path in root.glob("*/" * depth + "*_rois_*.1D")]
    names = []
    for path in sorted(paths):
        if match := FILE_NAME.fullmatch(path.name):
            steps = [folder for folder in path.relative_to(root).parts if PIPELINE.fullmatch(folder)]
            entities = {"subject": match["subject"], "task": "rest", "atlas": match["atlas"]}
            if steps:
                entities["desc"] = "".join(steps).replace("_", "")
            names.append(Name(path, entities))
    return names


def published_repetition_time(name: Name) -> float | None:
    """Return the repetition time of the site that a file is named after, if it is one of ABIDE I's."""
    match = FILE_NAME.fullmatch(name.path.name)
    if not match:
        return None
    return SAMPLE_REPETITION_TIMES.get(match["site"] + match["sample"]) or SITE_REPETITION_TIMES.get(match["site"])
