"""Optional tracking with Weights & Biases. Settings and scores are sent; nothing about a participant is."""

from pathlib import Path

from bids_dpn.errors import UsageError
from bids_dpn.io.results import Results


def track(project: str, name: str, results: Results, work: Path) -> None:
    """Log the recipe, each search trial and the held-out scores as one run."""
    import wandb

    settings = wandb.Settings(
        console="off",
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        disable_git=True,
        x_save_requirements=False,
    )
    try:
        with wandb.init(
            project=project, name=name, dir=work, config=results.summary().get("Spec", {}), settings=settings
        ) as run:
            for trial in results.read("search").select_dtypes("number").to_dict("records"):
                run.log({f"search/{key}": value for key, value in trial.items()})
            run.log({f"{row.model}/{row.metric}": row.value for row in results.read("metrics").itertuples()})
    except wandb.Error as error:
        raise UsageError(
            f"The results are written, but Weights & Biases refused them ({error}). "
            "Run wandb login, or set WANDB_MODE=offline."
        ) from None
