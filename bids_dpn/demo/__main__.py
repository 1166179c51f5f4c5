"""python -m bids_dpn.demo only writes the study."""

import sys
from pathlib import Path

import click

from bids_dpn.demo import simulate_study
from bids_dpn.errors import AppError, CannotWriteError


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("folder", type=Path)
@click.argument("participants", type=click.IntRange(min=1), default=48)
def main(folder: Path, participants: int) -> None:
    """Simulate a small fMRIPrep study with a planted effect in FOLDER, with 48 participants unless told otherwise."""
    try:
        simulate_study(folder, participants)
    except (AppError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(getattr(error, "exit_code", CannotWriteError.exit_code))


if __name__ == "__main__":
    main()
