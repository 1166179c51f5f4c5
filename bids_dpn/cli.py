"""The three commands. Heavy libraries are imported only once there is work to do."""

import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from bids_dpn.errors import UsageError, listing, suggestion
from bids_dpn.execution.command import SETTINGS, Command
from bids_dpn.models import kinds
from bids_dpn.options.config import PRESETS, Config, resolve
from bids_dpn.options.groups import GROUPS, NO_MODEL, flag
from bids_dpn.options.usage import LEVELS, SHORT, describe, descriptor, is_list
from bids_dpn.version import __version__


def _spellings(name: str) -> list[str]:
    return list(dict.fromkeys([flag(name), f"--{name}", *SHORT.get(name, [])]))


def _positionals_first(args: list[str]) -> list[str]:
    """Move the two folders and the level from the end to the front, or a list's flag would swallow them."""
    flags, last_three = args[:-3], args[-3:]
    at_the_end = flags and flags[0].startswith("-") and last_three[-1] in LEVELS
    if at_the_end and not any(arg.startswith("-") for arg in last_three):
        return last_three + flags
    return args


def _spread(args: list[str]) -> Iterator[str]:
    """Repeat a list's flag before each of its values, since click takes one value a flag."""
    lists = {spelling for name, field in Config.model_fields.items() if is_list(field) for spelling in _spellings(name)}
    list_flag = None
    for previous, arg, following in zip(["", *args], args, [*args[1:], "-"], strict=False):
        if arg.startswith("-"):
            name = arg.partition("=")[0]
            list_flag = name if name in lists else None
        elif list_flag and previous != list_flag:
            yield list_flag
        if arg == "--controls" and following.startswith("-"):
            yield "--controls=all"
        else:
            yield arg


def _model_choices() -> dict[str, tuple[str, ...]]:
    baselines = *kinds.networks(), *kinds.classical(), *kinds.references(), "all", "none"
    return {"model": (*kinds.networks(), NO_MODEL), "baselines": baselines}


def _check_models(config: Config) -> None:
    for option, names in (("model", [config.model]), ("baselines", config.baselines)):
        choices = _model_choices()[option]
        for name in names:
            if name not in choices:
                hint = suggestion(name, choices)
                raise UsageError(f"{flag(option)} {name} is not a model.{hint} Choose from: {listing(choices, 50)}.")


class _App(Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(_spread(_positionals_first(args))))

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:  # noqa: ARG002
        for group in GROUPS:
            with formatter.section(group.__name__):
                formatter.write_dl([describe(name, _model_choices()) for name in group.model_fields])
        with formatter.section("About"):
            formatter.write_dl(
                [
                    ("--bids-exec-spec", "Print the Boutiques descriptor."),
                    ("--version", "Show the version."),
                    ("-h, --help", "Show this page."),
                ]
            )


def _start_logging(*, verbose: bool = False) -> None:
    logger = logging.getLogger("bids_dpn")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)


def _print_descriptor(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked:
        click.echo(json.dumps(descriptor(_model_choices()), indent=2))
        ctx.exit()


_OPTIONS: list[click.Parameter] = [
    click.Option([name, *_spellings(name)], is_flag=field.annotation is bool, multiple=is_list(field))
    for name, field in Config.model_fields.items()
]


@click.command("bids_dpn", cls=_App, params=_OPTIONS, context_settings=SETTINGS)
@click.argument("bids_dir", type=Path)
@click.argument("output_dir", type=Path)
@click.argument("level", type=click.Choice(LEVELS))
@click.option(
    "--bids-exec-spec", "--bids_exec_spec", is_flag=True, is_eager=True, expose_value=False, callback=_print_descriptor
)
@click.version_option(__version__, message="bids_dpn %(version)s")
def main(bids_dir: Path, output_dir: Path, level: str, **flags: Any) -> int:
    """Tell two groups apart from fMRIPrep output, and say where in the brain and when in the film.

    `participant` extracts region series. `group` tests the signal, trains and explains DualPathNet, and reports.
    Lists are separated by spaces. Every flag also takes its underscore spelling.
    """
    config = resolve({name: value for name, value in flags.items() if value not in (None, (), False)})
    _check_models(config)
    _start_logging(verbose=config.verbose)
    from bids_dpn.io.dataset import open_dataset

    dataset = open_dataset(bids_dir, output_dir, config.work_dir)
    if level == "participant":
        from bids_dpn.workflows.participant import run_participant

        return run_participant(dataset, config)
    from bids_dpn.workflows.rerun import run_group_unless_done

    code, pages = run_group_unless_done(dataset, config)
    for page in pages:
        click.echo(page)
    return code


@click.command("bids_dpn_demo", cls=Command, context_settings=SETTINGS)
@click.argument("folder", metavar="DIR", type=Path)
def demo(folder: Path) -> int:
    """Simulate a small fMRIPrep study with a planted effect in DIR, run both levels, and print the report's path."""
    _start_logging()
    from bids_dpn.demo import simulate_study

    study = simulate_study(folder / "fmriprep")
    paths = [str(study.root.resolve()), str((folder / "bids_dpn").resolve())]
    code = main.run([*paths, "participant", "--atlas", str(study.atlas)])
    return code or main.run([*paths, "group", "--annotation-file", str(study.scenes)])


@click.command("bids_dpn_fetch", cls=Command, context_settings=SETTINGS)
@click.option("--atlas", multiple=True, help="Also fetch this atlas of TemplateFlow. May be repeated.")
@click.option("--film-models", "--film_models", is_flag=True, help="Also fetch the models that annotate a film.")
@click.option("--preset", type=click.Choice(list(PRESETS)), help="Fetch that preset's film models.")
@click.option("--embedding-model", "--embedding_model", help="Fetch this embedding model.")
@click.option("--caption-model", "--caption_model", help="Fetch this caption model.")
def fetch(atlas: tuple[str, ...], film_models: bool, **flags: str | None) -> None:
    """Fill the data folder (BIDS_DPN_DATA, else the user's cache) with the atlases, for offline machines."""
    _start_logging()
    from bids_dpn.atlas import templateflow
    from bids_dpn.atlas.data import fetch_all
    from bids_dpn.atlas.regions import is_brainnetome
    from bids_dpn.stimulus.hub import fetch_models

    for name in atlas:
        if not is_brainnetome(name):
            templateflow.fetch(name)
    given = {name: value for name, value in flags.items() if value}
    if given or film_models:
        config = resolve(given)
        fetch_models(config.embedding_model, config.caption_model)
    click.echo(fetch_all())
