"""Every model that can be fitted. To add one, write its code and give it an entry in `KINDS`.

`--help` imports this module, so it imports no numerical library: functions are named as "module:function", and are
imported when they are first used.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Literal

Role = Literal["network", "classical", "reference", "internal"]


@dataclass(frozen=True)
class Choice:
    """A setting that a search draws from a list."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class Range:
    """A setting that a search draws from the numbers `low` to `high`: uniformly, or uniformly in the logarithm."""

    low: float
    high: float
    log: bool = False


@dataclass(frozen=True)
class IntegerRange:
    """A setting that a search draws from the whole numbers `low` to `high`, both included."""

    low: int
    high: int


SearchRange = Choice | Range | IntegerRange


@dataclass(frozen=True, kw_only=True)
class ModelKind:
    """All that the rest of the package knows about one model.

    role
        A "network" can be the main model, and is saved and explained. A "classical" baseline runs when it is named,
        and a "reference" by default. An "internal" model serves a control.
    builder
        For a network, ``(spec, n_regions, n_covariates) -> Network``. For any other model,
        ``(seed, n_people) ->`` a scikit-learn classifier.
    regressor
        For any other model, the same for a number; '' if it has no meaning there.
    trainer
        For a network, ``(network, data, spec, seed) -> Trained``, which trains in place.
    features
        For any other model, ``(training cohort) ->`` a function from a cohort to (people, features).
    decodes_site
        Whether the model predicts each person's site, and not their label.
    follows_threshold_rule
        Whether a rare class is called above its prevalence. Only `majority`, which names the larger class, does not.
    default_covariates
        Those of the automatically chosen covariates that a network may be given; None allows them all.
    recipe
        The fields of `Spec` whose defaults the model replaces.
    search_space
        The fields of `Spec` that a search draws, in the order of the draws.
    training_cost, attribution_cost
        Core-seconds per million volumes of 246 regions, from the benchmarks; attribution takes 50 steps.
    fewest_costed_volumes
        A smaller cohort trains as long as one of this size, since an epoch has a least number of steps.
    methods, training_methods, class_methods
        `str.format` templates of the methods text: the end of "The model was ...", and the sentence on training.
        `class_methods` follows `methods` for groups, and not for a number.
        They may use {width}, {wide} (twice the width), {settings}, {epochs} and the keys of `constants()`.
    constant_names
        Where each of those constants is defined, as "module:NAME".
    """

    role: Role
    builder: str
    regressor: str = ""
    trainer: str = "bids_dpn.models.training:train"
    features: str = "bids_dpn.models.classical:correlations"
    decodes_site: bool = False
    follows_threshold_rule: bool = True
    default_covariates: tuple[str, ...] | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    search_space: Mapping[str, SearchRange] = field(default_factory=dict)
    training_cost: float = 50
    attribution_cost: float = 800
    fewest_costed_volumes: int = 0
    methods: str = ""
    class_methods: str = ""
    training_methods: str = "It was trained with Adam ({settings}) for {epochs}."
    constant_names: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_network(self) -> bool:
        """Whether the model is a PyTorch network."""
        return self.role == "network"

    @property
    def predicts_numbers(self) -> bool:
        """Whether the target may be a number."""
        return self.is_network or bool(self.regressor)

    def constants(self) -> dict[str, Any]:
        """Return the numbers that the methods text quotes, read from the code that uses them."""
        return {key: resolve_name(name) for key, name in self.constant_names.items()}


SITE_DECODER = "site-decoder"

_ENCODER = "three blocks of convolution over time, batch normalisation and ReLU ({width}, {width} and {wide} channels)"
_EARLY_STOPPING = {"stopping_folds": "bids_dpn.models.training:STOPPING_FOLDS"}
_COMMON_SEARCH: dict[str, SearchRange] = {"batch_size": Choice((16, 32, 64)), "dropout": Range(0.3, 0.7)}
_ADAM_SEARCH: dict[str, SearchRange] = {
    **_COMMON_SEARCH,
    "learning_rate": Range(1e-5, 1e-3, log=True),
    "weight_decay": Range(1e-6, 1e-3, log=True),
    "patience": IntegerRange(3, 10),
}

_CONSTANT = ModelKind(
    role="reference",
    builder="bids_dpn.models.classifiers:majority",
    regressor="bids_dpn.models.regressors:mean",
    features="bids_dpn.models.classical:no_features",
    follows_threshold_rule=False,
    training_cost=0,
)


def _classical(name: str) -> ModelKind:
    classifier, regressor = (f"bids_dpn.models.{module}:{name}" for module in ("classifiers", "regressors"))
    return ModelKind(role="classical", builder=classifier, regressor=regressor)


KINDS: dict[str, ModelKind] = {
    "dualpath-conn": ModelKind(
        role="network",
        builder="bids_dpn.models.fusion:build",
        trainer="bids_dpn.models.stacking:fit_stack",
        recipe={"max_epochs": 7, "learning_rate": 6e-3, "weight_decay": 0.3, "width": 64},
        search_space={
            **_COMMON_SEARCH,
            "learning_rate": Range(1e-3, 2e-2, log=True),
            "weight_decay": Range(0.01, 1, log=True),
        },
        training_cost=180,
        attribution_cost=350,
        fewest_costed_volumes=60_000,
        methods=(
            "an ensemble of {members} DualPathNets (" + _ENCODER + ", pooled both by the mean and by attention), "
            "joined by ridge regression on the tangent-space covariance [@tangent] of series smoothed over "
            "neighbouring volumes; the paths and covariates were fused by regression on inner-fold predictions"
        ),
        training_methods=(
            "The networks were trained with AdamW ({settings}) for {epochs} of one cycle, on crops that blend "
            "two participants of one class, with crops and attention drawn to any moment at which the training "
            "classes' mean responses differed. Attention is therefore no evidence independent of those means."
        ),
        constant_names={
            "members": "bids_dpn.models.fusion:MEMBERS",
            "fewest_member_steps": "bids_dpn.models.fusion:FEWEST_MEMBER_STEPS",
        },
    ),
    "dualpath": ModelKind(
        role="network",
        builder="bids_dpn.models.dualpath:build",
        search_space={**_ADAM_SEARCH, "alpha": Range(0.3, 0.8)},
        training_cost=330,
        attribution_cost=650,
        methods=f"DualPathNet: {_ENCODER}, pooled both by the mean and by attention",
        constant_names=_EARLY_STOPPING,
    ),
    "stdnn": ModelKind(
        role="network",
        builder="bids_dpn.models.stdnn:build",
        trainer="bids_dpn.models.stdnn:train_with_ldam",
        default_covariates=("site",),
        recipe={"max_epochs": 100, "learning_rate": 3e-5, "batch_size": 16, "weight_decay": 1e-4, "patience": 10},
        search_space=_ADAM_SEARCH,
        training_cost=450,
        methods="stDNN: two blocks of convolution, ReLU and max pooling ({width} and {wide} channels)",
        class_methods=", with the LDAM loss and deferred re-weighting [@ldam]",
        constant_names=_EARLY_STOPPING,
    ),
    "global": ModelKind(
        role="network",
        builder="bids_dpn.models.dualpath:build_global_path",
        search_space=_ADAM_SEARCH,
        training_cost=330,
        methods=f"DualPathNet's global path: {_ENCODER}, pooled by the mean",
        constant_names=_EARLY_STOPPING,
    ),
    "attention": ModelKind(
        role="network",
        builder="bids_dpn.models.dualpath:build_attention_path",
        search_space=_ADAM_SEARCH,
        training_cost=330,
        methods=f"DualPathNet's attention path: {_ENCODER}, pooled by attention",
        constant_names=_EARLY_STOPPING,
    ),
    "lstm": ModelKind(
        role="network",
        builder="bids_dpn.models.lstm:build",
        search_space=_ADAM_SEARCH,
        training_cost=400,
        methods=f"{_ENCODER}, followed by an LSTM",
        constant_names=_EARLY_STOPPING,
    ),
    "knn": _classical("nearest_neighbours"),
    "tree": _classical("decision_tree"),
    "svm": _classical("linear_svm"),
    "logistic": ModelKind(role="classical", builder="bids_dpn.models.classifiers:logistic"),
    "ridge": _classical("ridge"),
    "lasso": _classical("lasso"),
    "forest": _classical("random_forest"),
    "majority": _CONSTANT,
    "mean": _CONSTANT,
    "confounds": ModelKind(
        role="reference",
        builder="bids_dpn.models.classifiers:logistic",
        regressor="bids_dpn.models.regressors:ridge",
        features="bids_dpn.models.classical:confounds",
        training_cost=0,
    ),
    "tangent": ModelKind(
        role="reference",
        builder="bids_dpn.models.classifiers:logistic",
        regressor="bids_dpn.models.regressors:ridge",
        features="bids_dpn.models.classical:tangents",
    ),
    SITE_DECODER: ModelKind(
        role="internal",
        builder="bids_dpn.models.classifiers:balanced_ridge",
        features="bids_dpn.models.classical:tangents",
        decodes_site=True,
    ),
}


def _names(role: Role) -> tuple[str, ...]:
    return tuple(name for name, kind in KINDS.items() if kind.role == role)


def networks() -> tuple[str, ...]:
    """Name the models that can be the main one."""
    return _names("network")


def classical() -> tuple[str, ...]:
    """Name the baselines on connectivity that run when asked for."""
    return _names("classical")


def references() -> tuple[str, ...]:
    """Name the baselines that run by default."""
    return _names("reference")
