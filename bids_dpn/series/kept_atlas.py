"""The copy of an atlas that is kept with its series, where the group level finds it."""

from pathlib import Path

from bids_dpn.atlas.lookup import image_stem
from bids_dpn.atlas.parcellation import Parcellation
from bids_dpn.atlas.regions import atlas_labels, is_file, load_atlas, read_parcellation
from bids_dpn.errors import UsageError
from bids_dpn.io.cifti import is_cifti
from bids_dpn.io.files import to_json, to_tsv, write_files
from bids_dpn.series.finding import atlas_images


def output_label(output: Path, choice: str | None) -> str:
    """Return an atlas's label in an output folder: its usual one, unless the folder has it under its family's."""
    label, family = atlas_labels(choice)
    if label != family and is_file(choice):
        for image in atlas_images(output, family, surface=is_cifti(Path(str(choice)))):
            if load_atlas(image).key == load_atlas(choice).key:
                return family
    return label


def _check_same_grid(image: Path, atlas: Parcellation) -> None:
    """Stop if the series of an atlas would replace those of another resolution of it."""
    if image.is_file() and (grid := read_parcellation(atlas.name, atlas.space, image, None).grid) != atlas.grid:
        raise UsageError(
            f"{image} is atlas {atlas.name} at {grid}, and its series would be overwritten by those at {atlas.grid}. "
            "Give this one another atlas- label in its name, or choose another output folder."
        )


def keep_atlas(output: Path, atlas: Parcellation, space: str, original: Path) -> None:
    """Store a user's atlas, read from `original`, with the series.

    The descriptions are the user's to complete, and an original that already lies there is left as it is.
    """
    stem = output / f"tpl-{space}" / "anat" / f"tpl-{space}_atlas-{atlas.name}_dseg"
    labels = atlas.label_image()
    image = stem.with_suffix(labels.extension)
    _check_same_grid(image, atlas)
    descriptions = {
        stem.with_suffix(".json"): {"Description": "Region labels.", "SpatialReference": space},
        output / f"atlas-{atlas.name}_description.json": {
            "Name": atlas.name,
            "Description": "The atlas given with --atlas.",
            "License": "That of the original atlas.",
        },
    }
    write_files({path: to_json(content) for path, content in descriptions.items() if not path.exists()})
    if original.parent.resolve() != image.parent.resolve() or image_stem(original) != stem.name:
        write_files({stem.with_suffix(".tsv"): to_tsv(atlas.regions), image: labels.to_bytes()})
