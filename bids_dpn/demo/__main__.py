"""python -m bids_dpn.demo only writes the study."""

from pathlib import Path

import click

from bids_dpn.demo import simulate_study
from bids_dpn.execution.command import SETTINGS, Command


@click.command("python -m bids_dpn.demo", cls=Command, context_settings=SETTINGS)
@click.argument("folder", type=Path)
@click.argument("participants", type=click.IntRange(min=1), default=48)
def main(folder: Path, participants: int) -> None:
    """Simulate a small fMRIPrep study with a planted effect in FOLDER, with 48 participants unless told otherwise."""
    simulate_study(folder, participants)


if __name__ == "__main__":
    main()
