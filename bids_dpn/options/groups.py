"""The options, in groups. Code below the workflows takes only the group that it needs."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from bids_dpn.errors import UsageError

ControlName = Literal["projection", "combat", "site", "motion", "maps"]
CONTROLS: tuple[str, ...] = get_args(ControlName)
NO_MODEL = "none"
LONGEST_TR = 30  # seconds; a larger number is probably milliseconds

_listed = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Words = Annotated[list[str], _listed]


class Options(BaseModel):
    """A group of options; a subclass's name is its heading."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    def given(self, group: type[Options]) -> dict[str, Any]:
        """Return the options of a group that the user set, by flag, file or preset."""
        return {name: getattr(self, name) for name in group.model_fields if name in self.model_fields_set}

    def only[T: Options](self, group: type[T]) -> T:
        """Return one group of these options, to hand to code that needs no others."""
        return group(**self.given(group))


class Selection(Options):
    """Which runs are used."""

    participant_label: Words = Field([], description="Participants to use, with or without 'sub-'. Default: all.")
    session_id: Words = Field([], description="Sessions to use. Default: all.")
    task_id: Words = Field(
        [], description="Tasks to use. At group level each gets its own analysis, and they are compared."
    )
    run_id: Annotated[list[int], _listed] = Field([], description="Run numbers to use. Default: all.")
    space: str | None = Field(
        None,
        description="Template space, or fsLR for CIFTI runs. Default: MNI152NLin6Asym, MNI152NLin2009cAsym, then fsLR.",
    )
    bids_filter_file: Path | None = Field(
        None, description="JSON file of entity filters under the key 'bold', as for fMRIPrep."
    )


class Cleaning(Options):
    """What decides the content of a series, given its image and atlas."""

    smoothing: float = Field(
        6.0,
        ge=0,
        le=30,
        description="Gaussian smoothing of volumes, full width at half maximum in mm; 0 for none.",
    )
    high_pass: float = Field(0.008, ge=0, description="Lower edge of the pass band in Hz; 0 for none.")
    low_pass: float = Field(0.09, ge=0, description="Upper edge of the pass band in Hz; 0 for none.")
    denoise: Words = Field(
        ["paper"],
        min_length=1,
        description=(
            "Nuisance regressors: any of paper, 24P, 27P, 36P, acompcor, gsr, gsr_only and column names; or none."
        ),
    )
    fd_thresh: float = Field(
        0.5, ge=0, description="Repair volumes whose framewise displacement exceeds this, in mm; 0 for none."
    )
    dummy_scans: int | None = Field(
        None, ge=0, description="Initial volumes to repair. Default: those that fMRIPrep flagged."
    )
    min_coverage: float = Field(0.5, ge=0, le=1, description="A region with a smaller share of usable voxels is n/a.")

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if 0 < self.low_pass <= self.high_pass:
            raise ValueError(f"--high-pass ({self.high_pass} Hz) must be below --low-pass ({self.low_pass} Hz)")
        return self


class Extraction(Cleaning):
    """How images become series."""

    atlas: str | None = Field(
        None,
        description=(
            "Brainnetome (the default), a label image with its TSV beside it, a CIFTI dlabel, an atlas of TemplateFlow "
            "such as Schaefer2018:400Parcels7Networks, or the name of an atlas among existing series."
        ),
    )
    repetition_time: float | None = Field(
        None, gt=0, le=LONGEST_TR, description="Seconds between volumes, for runs whose JSON does not say."
    )


class Cohort(Options):
    """Who is compared with whom."""

    participants_file: Path | None = Field(
        None, description="TSV, CSV or xlsx table to use in place of participants.tsv."
    )
    phenotype_file: Annotated[list[Path], _listed] = Field([], description="Further tables, joined by participant.")
    target: str | None = Field(
        None, description="Column that holds the groups, or a number. Default: the group or diagnosis column."
    )
    target_type: Literal["groups", "continuous"] | None = Field(
        None, description="Whether a numeric target holds codes of groups or amounts, where it could be either."
    )
    positive: Words = Field([], description="Levels of the target that count as cases. Several are pooled.")
    negative: Words = Field([], description="Levels of the target that count as controls. Several are pooled.")
    include: Words = Field(
        [],
        description=(
            "Filters such as sex=F, 'site!=NYU' or 'age>=8'; also <, <= and >. Values given with = for one column are "
            "alternatives, and all other conditions must hold."
        ),
    )
    match: Words = Field(
        [], description="Analyse a subsample in which the groups are matched on these: columns, mean_fd or scan_time."
    )
    covariates: Words = Field(
        [], description="Columns given to the model, or none. Default: age, sex and site, where present."
    )
    adjust: Words = Field(
        [],
        description=(
            "What the tests and the confounds baseline adjust for: columns, mean_fd, scan_time or missing_regions; or "
            "none. Default: those three, age, sex, site and any --covariates."
        ),
    )
    site_column: str | None = Field(None, description="Column that names the site or scanner. Default: site.")
    family_column: str | None = Field(
        None, description="Column that names families, which no split separates. Default: family_id."
    )
    max_mean_fd: float = Field(
        0.5, gt=0, description="Exclude a run whose mean framewise displacement exceeds this, in mm."
    )
    max_repaired: float = Field(0.1, ge=0, le=1, description="Exclude a run with a larger share of repaired volumes.")
    max_missing_regions: float = Field(
        0.1, ge=0, le=1, description="Exclude a run with a larger share of missing regions."
    )
    skip_qc: bool = Field(False, description="Exclude nobody for motion or coverage.")

    @model_validator(mode="after")
    def _check_target_type(self) -> Self:
        if self.target_type == "continuous" and (self.positive or self.negative):
            raise ValueError("a number has no levels, so give --target-type continuous or --positive and --negative")
        return self


class Model(Options):
    """What is trained, and how it is judged."""

    model: str = Field(
        "dualpath-conn", description="The model that is explained and saved; none only tests the signal."
    )
    baselines: Words = Field(
        [], description="Models to compare with, besides majority (or mean), confounds and tangent."
    )
    folds: int = Field(5, ge=2, description="Cross-validation folds.")
    fold_column: str | None = Field(None, description="Column that assigns the folds; site gives leave-one-site-out.")
    repeats: int = Field(1, ge=1, description="Times to run the cross-validation, each with new splits and seeds.")
    search_trials: int = Field(0, ge=0, description="Settings to try in a nested search inside each training set.")
    search_pruning: Literal["yes", "no"] = Field(
        "yes", description="Stop poor trials early; no runs each in full, as the paper does."
    )
    controls: Annotated[list[Literal[ControlName, "all", "none"]], _listed] = Field(
        [], description="Checks of confounding and of the maps; all of them if none is named."
    )
    permutations: int = Field(
        0, ge=0, description="Label permutations for a p-value. Each one repeats the cross-validation."
    )
    trained_model: Path | None = Field(
        None, description="Folder of an earlier analysis, whose models score this cohort."
    )

    def asks_for_fits(self) -> bool:
        """Tell whether anything is asked for that needs models to be trained."""
        refits = self.search_trials or self.permutations or self.repeats > 1
        return bool(refits or {*self.controls, *self.baselines} - {"none"})


class Training(Options):
    """Overrides of the model's own recipe."""

    max_epochs: int | None = Field(None, ge=1, description="Most passes over the training set.")
    learning_rate: float | None = Field(None, gt=0, description="Step size of the optimiser.")
    batch_size: int | None = Field(None, ge=1, description="Runs in each training step.")
    dropout: float | None = Field(None, ge=0, lt=1, description="Share of features dropped in training.")
    weight_decay: float | None = Field(None, ge=0, description="Weight decay of the optimiser.")
    patience: int | None = Field(None, ge=1, description="Epochs without improvement before training stops.")
    alpha: float | None = Field(
        None, gt=0, lt=1, description="Fix the global path's weight in dualpath, which otherwise learns it."
    )
    width: int | None = Field(None, ge=1, le=2048, description="Channels of the first convolution; 256 in the papers.")


class Explanation(Options):
    """How the model is explained."""

    skip_attribution: bool = Field(False, description="Do not explain the model.")
    ig_steps: int = Field(50, ge=2, le=1000, description="Integration steps of Integrated Gradients.")
    time_locked: Literal["yes", "no"] | None = Field(
        None,
        description=(
            "Whether everyone saw the same thing at the same time. Default: yes, unless at rest or events differ."
        ),
    )
    event_correction: Literal["cluster", "none"] = Field(
        "cluster",
        description="Test events by cluster mass; none is the paper's uncorrected rule, which finds false ones.",
    )
    segments: Annotated[list[Annotated[str, Field(pattern=r"^[0-9]{1,5}-[0-9]{1,5}$")]], _listed] = Field(
        [], description="Stretches of volumes, START-STOP, counted from 0 and without STOP. Each gets its own analysis."
    )
    behavior: Words = Field(
        [], description="Columns of scores to relate to the findings, the prediction and attribution."
    )
    behavior_groups: Literal["cases", "each"] = Field(
        "cases", description="Relate scores within the groups that are not controls, or within each group."
    )


class Film(Options):
    """What was on screen."""

    stimulus: Path | None = Field(
        None, description="The film, to annotate and to take frames from. Needs the video extra."
    )
    stimulus_onset: float = Field(0.0, description="Seconds from the first volume to the start of the film.")
    embedding_model: str = Field(
        "google/siglip-base-patch16-224",
        description="CLIP-like model for clusters and emotions: a Hugging Face name or a folder.",
    )
    caption_model: str = Field(
        "HuggingFaceTB/SmolVLM-256M-Instruct",
        description="Image-to-text model for captions: a Hugging Face name, a folder, or none.",
    )
    annotation_file: Path | None = Field(
        None,
        description="Scene table to use in place of the models' own, such as a corrected one. A column frame may name "
        "a picture of each scene.",
    )
    ratings_file: Path | None = Field(
        None, description="Continuous ratings of the film: a column onset, in seconds, and one for each rater."
    )
    skip_frames: bool = Field(
        False, description="Leave the film's frames, which may be copyrighted, out of the results and the report."
    )


class Running(Options):
    """Where and how the work runs."""

    analysis_name: str | None = Field(
        None,
        pattern=r"^[A-Za-z0-9][A-Za-z0-9_+.-]{0,150}$",
        description="Name of the results folder. Default: built from the question.",
    )
    preset: Literal["dualpathnet", "stdnn"] | None = Field(None, description="Start from a paper's model and cleaning.")
    config_file: Path | None = Field(None, description="TOML file of options. Flags beat it, and it beats the preset.")
    random_seed: int = Field(0, ge=0, description="Seed of every random choice.")
    nprocs: int | None = Field(
        None,
        ge=1,
        description="Processes to use; results do not depend on it. Default: the cores allowed, or 8 cluster jobs.",
    )
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N.")
    cluster: str | None = Field(
        None,
        pattern=r"^(slurm|pbs|sge|(tcp://|tls://)?[^\s/]+:[0-9]+)$",
        description=(
            "Run on Dask: slurm, pbs or sge, which submit --nprocs one-core jobs, or a scheduler's address. "
            "Needs the cluster extra."
        ),
    )
    cluster_options: Annotated[list[Annotated[str, Field(pattern="^[a-z_-]+=")]], _listed] = Field(
        [],
        description=(
            "KEY=VALUE settings of those jobs, as dask-jobqueue names them, such as queue=short walltime=04:00:00."
        ),
    )
    work_dir: Path | None = Field(
        None, description="Where finished fits are kept for resuming. Default: OUTPUT_DIR/work."
    )
    share_dir: Path | None = Field(
        None, description="Also write the report, the group tables and the models here, with nothing of any one person."
    )
    wandb_project: str | None = Field(
        None, description="Send settings and scores, and no participant's data, to this Weights & Biases project."
    )
    reports_only: bool = Field(False, description="Rebuild the reports from results already written.")
    dry_run: bool = Field(False, description="Say what would be done, and write nothing.")
    verbose: bool = Field(False, description="Say more.")


def flag(name: str) -> str:
    """Spell an option as a flag."""
    return "--" + name.replace("_", "-")


GROUPS = (Selection, Extraction, Cohort, Model, Training, Explanation, Film, Running)


def validated[T: Options](group: type[T], values: dict[str, Any]) -> T:
    """Build a group of options, or say which values are wrong."""
    try:
        return group(**values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            message = fault["msg"].removeprefix("Value error, ")
            if fault["loc"]:
                message = f"{flag(str(fault['loc'][0]))} {fault['input']}: {message}"
            faults.append(message)
        raise UsageError("; ".join(faults) + ".") from None
