"""Methods text that describes what ran at the group level. A citation is written [@key].

Numbers come from the summary, so a report that is rebuilt by a later version still quotes those that ran.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.analyses.facts import TrainingFacts
from bids_dpn.models.kinds import KINDS
from bids_dpn.report.figures.performance import TITLES
from bids_dpn.report.names import MODELS, in_words, joined
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables
from bids_dpn.report.text.extraction import extraction_text, named_atlas
from bids_dpn.report.text.findings import findings_methods
from bids_dpn.report.text.numerals import cardinal, fraction
from bids_dpn.report.text.sample import sample_methods
from bids_dpn.stats.groups import ALPHA

CONTROLS = {
    "projection": "refitting after regressing out the covariates",
    "combat": "refitting after ComBat harmonisation [@combat], with and without site as an input",
    "site": "leaving each site out",
    "motion": "tests of head motion against group, errors and attribution",
    "maps": "removing the top regions, and refitting on shuffled labels",
}


def _score(summary: Summary) -> str:
    """Name what a model gives each person."""
    return "prediction" if summary.target.is_number else "logit"


def _series(summary: Summary) -> str:
    study = summary.study
    if study.cleaning and study.repair:
        return extraction_text(study.cleaning, study.atlas, study.repair, surface=study.on_surface)
    return (
        f"The mean series of {study.regions} regions of {named_atlas(study.atlas)}, which had been extracted and "
        f"cleaned beforehand, were z-scored and analysed with bids_dpn {study.software_version}."
    )


def _anatomy(summary: Summary, tables: Tables) -> Iterator[str]:
    if summary.maps and summary.maps.in_mni152 and summary.study.atlas != "Brainnetome" and len(tables["anatomy"]):
        approximate = tables["anatomy"]["anatomy"].str.startswith("near ").any()
        by = "the nearest centres" if approximate else "overlap with the gyri"
        yield f"Regions were named by {by} of the Brainnetome atlas [@brainnetome]."


def _settings(spec: dict[str, Any], options: dict[str, Any], metric: str) -> str:
    """Give the optimiser's settings, or say how the search chose them."""
    if not options["search_trials"]:
        return (
            f"learning rate {spec['learning_rate']:g}, batch size {spec['batch_size']}, dropout {spec['dropout']:g}, "
            f"weight decay {spec['weight_decay']:g}"
        )
    search = f"settings chosen by {metric} on inner folds from {options['search_trials']} random draws [@optuna]"
    if options["search_pruning"] == "yes":
        search += ", pruned by successive halving"
    return search


def _epochs(training: TrainingFacts) -> str:
    fewest, most = min(training.epochs), max(training.epochs)
    if fewest < most:
        return f"{fewest} to {most} epochs"
    return "one epoch" if most == 1 else f"{most} epochs"


def _classifier(summary: Summary, paths: pd.DataFrame) -> Iterator[str]:
    """Describe the model and its training, by filling in the sentences of its `ModelKind`."""
    model, training, target = summary.model, summary.training, summary.target
    if not model:
        return
    kind = KINDS[model.spec["model"]]
    fields = {name: cardinal(value) for name, value in model.model_constants.items()}
    fields |= {"width": model.spec["width"], "wide": 2 * model.spec["width"]}
    if training:
        fields |= {
            "settings": _settings(model.spec, summary.options, TITLES[target.scoring.lead]),
            "epochs": _epochs(training),
        }
    if target.is_number:
        yield f"The regression model, built with PyTorch [@torch], was {kind.methods.format(**fields)}."
    else:
        yield f"The classifier, built with PyTorch [@torch], was {kind.methods.format(**fields)}{kind.class_methods}."
    if target.is_several:
        yield "One was trained for each group against the others, and their probabilities were scaled to sum to one."
    if "response" in set(paths.get("path", [])):
        yield "One more path was ridge regression on the series, less the training mean and whitened across regions."
    if model.covariates_used:
        yield f"Besides the series, it was given {in_words(model.covariates_used)}."
    else:
        yield "It was given no covariates."
    if summary.transfer:
        yield (
            f"No network was fitted on this cohort: {model.folds} saved fold models each scored the participants "
            f"that they had not trained on, and their {_score(summary)}s were averaged."
        )
    elif training:
        yield kind.training_methods.format(**fields)
        if target.is_number and "class" in kind.training_methods:
            yield f"The classes were the halves of {target.name}, and a crop's target blended both participants'."
        if any(training.early_stopping):
            best = "the least squared error" if target.is_number else "the best accuracy"
            fits = f"{len(training.early_stopping)} {'fits' if target.is_several else 'folds'}"
            share = fraction(model.model_constants["stopping_folds"])
            yield (
                f"In {sum(training.early_stopping)} of the {fits}, an inner {share} of the training set "
                f"chose the epoch with {best}, of at most {model.spec['max_epochs']}."
            )


def _evaluation(summary: Summary, predictions: pd.DataFrame) -> Iterator[str]:
    if summary.transfer or not summary.model:
        return
    model, options = summary.model, summary.options
    if "fold_column" in options:
        folds = f"{model.folds} folds given by {options['fold_column']}"
    else:
        folds = f"{model.folds} stratified folds"
    if options["repeats"] > 1:
        folds += f", repeated {options['repeats']} times"
    yield f"We cross-validated over {folds}, and never trained on a held-out participant or a listed relative."
    intervals = (
        f"Scores are means over folds, with 95% intervals from {model.bootstraps:,} bootstrap samples of families"
    )
    if summary.verdict:
        small = "r, for the sizes of the folds" if summary.target.is_number else "the AUC, for the sizes of the classes"
        intervals += f", widened for the dependence between folds and, for {small}"
    yield f"{intervals}."
    baselines = [MODELS.get(name, name) for name in predictions["model"].unique() if name != model.model]
    if baselines:
        yield (
            f"On the same folds, the model was compared with {joined(baselines)} [@sklearn], by the corrected "
            "resampled t-test [@nadeau] with Holm's correction."
        )
    if options["permutations"]:
        among = "among people with alike confounds" if summary.verdict else "within site"
        yield (
            f"The cross-validation was repeated with {options['permutations']} permutations of the labels, {among} "
            "and by family."
        )
    if summary.controls and summary.controls.controls:
        yield f"We checked the prediction by {'; by '.join(CONTROLS[name] for name in summary.controls.controls)}."


def _verdict(summary: Summary) -> Iterator[str]:
    target, thresholds = summary.target, summary.training.thresholds if summary.training else []
    if target.is_several and summary.model:
        yield "The likeliest group was called, after dividing by the training prevalences where those were unequal."
    elif thresholds != [0.5] * len(thresholds):
        yield "As the classes were unequal, a person was called positive above the training prevalence."
    if summary.verdict and summary.verdict.beyond_confounds_p is not None:
        tested = f"relating {target.name} to the" if target.is_number else "comparing the groups'"
        yield (
            f"Prediction beyond the confounds was tested by {tested} held-out scores from the series alone, "
            "adjusting for fold and the confounds, by one-sided Freedman-Lane permutations [@lane] of families."
        )


def _attribution(summary: Summary) -> Iterator[str]:
    attribution = summary.attribution
    if attribution is None:
        return
    is_ensemble = summary.model and "fewest_member_steps" in summary.model.model_constants
    among = ", shared among the ensemble's members" if is_ensemble else ""
    attributed = "logit of each group" if summary.target.is_several else _score(summary)
    yield (
        f"Each participant's {attributed} was attributed to regions and volumes by Integrated Gradients [@ig] "
        f"(zero baseline, {summary.options['ig_steps']} Gauss-Legendre steps for the neural paths{among}), using only "
        "models that had not trained on them."
    )
    if attribution.not_time_locked:
        yield (
            "Regions were ranked by absolute attribution summed over time, as the median over folds of each "
            "group's mean."
        )
    else:
        yield (
            f"Regions were ranked by their number of cells among the top {100 * attribution.top_cells:g}% of the "
            "region-by-time map of absolute attribution, the median over folds of each group's mean."
        )
    if attribution.dev_atlas:
        yield "Regions were assigned to Dev-Atlas [@devatlas] networks by overlap."


def _contrast(summary: Summary, enrichment: pd.DataFrame) -> Iterator[str]:
    contrast = summary.contrast
    if contrast is None:
        return
    sides = ", one-sided" if summary.findings else ""  # results of 0.1.0, which have no findings, were two-sided
    variance_factor = cardinal(round(contrast.widening**2, 6))
    compared = f"related to {summary.study.target}" if summary.target.is_number else "compared between groups"
    yield (
        f"Signed attribution was standardised within folds and {compared}{sides}, adjusting for "
        f"{in_words(['fold', *contrast.adjusted_for])}, by {contrast.contrast_permutations:,} Freedman-Lane "
        f"permutations [@lane] of families, with the null widened by the square root of {variance_factor} for the "
        "dependence between folds, and the family-wise error held by the maximum statistic."
    )
    tested = "distances between fingerprints (each region's median attribution over time) within against between groups"
    if len(enrichment):
        tested = f"network enrichment, and {tested}"
    yield f"The same permutations tested {tested}."
    if summary.target.is_number:
        yield f"For fingerprints and maps, the groups were the upper and the lower half of {summary.study.target}."
    if summary.target.is_several:
        yield "Each group was compared with all others, and p-values were multiplied by the number of groups."


def _events(summary: Summary, timecourse: pd.DataFrame) -> Iterator[str]:
    if not summary.tested_events:
        return
    if summary.options["event_correction"] == "none":
        yield (
            f"Events were runs of volumes at which attention differed by Welch's t-test at p < {ALPHA:g}, without "
            "correction."
        )
        return
    adjusted = "adjusted likewise"
    if timecourse["fd_positive"].notna().any() and summary.contrast and "mean_fd" in summary.contrast.adjusted_for:
        adjusted += " and for nearby motion"
    yield (
        f"Events were runs of p < {ALPHA:g} in log attention less its median over time, {adjusted}, "
        "whose cluster mass passed the permutation test; each is given at half its peak."
    )


def _behavior(summary: Summary, plsc: pd.DataFrame, severity: pd.DataFrame) -> Iterator[str]:
    options = summary.options
    cases = "each group but the controls" if summary.target.is_several else "the positive group"
    among = f"Within {'each group' if options['behavior_groups'] == 'each' else cases}"
    if summary.target.is_number:
        among = f"Given {summary.study.target}"
    if len(severity):
        yield (
            f"{among}, {joined(options['behavior'])} were related to any held-out prediction, and to each "
            "participant's expression of the findings, by partial correlation given the confounds, with FDR correction."
        )
    if summary.attribution and options["behavior"]:
        yield (
            f"{among}, {joined(options['behavior'])} were related to fingerprints by Spearman "
            "correlation and to the top regions' attribution by partial correlation, with FDR correction."
        )
    if summary.behavior and len(plsc):
        yield (
            "Among participants who had every score, PLSC [@plsc] related them to attribution in "
            f"{summary.behavior.latent_features}, with {summary.behavior.plsc_draws:,} permutations and bootstrap "
            "samples."
        )


def _film(summary: Summary) -> Iterator[str]:
    if summary.film is None:
        return
    options = summary.options
    if "annotation_file" in options:
        yield "The film's scenes and their labels were given in a table."
    elif "stimulus" in options:
        embedder = Path(options["embedding_model"]).name
        captioner = Path(options["caption_model"]).name
        labelling = (
            f"{embedder} embedded a frame a second, for k-means clusters and zero-shot emotion over "
            f"{summary.film.emotion_prompts} prompts"
        )
        if captioner != "none":
            labelling += f", and {captioner} captioned each middle frame"
        yield f"The film was cut into scenes with PySceneDetect. Scenes were model-labelled: {labelling}."
    if "ratings_file" in options:
        yield "Continuous ratings were z-scored within rater and averaged."
    if "ratings_file" in options and summary.attribution:
        yield "Their correlation with the model's group time courses was tested against circular shifts."
    began = f"{options['stimulus_onset']:g} s into the scan" if options["stimulus_onset"] else "with the scan"
    yield f"The film began {began}, and was aligned with a lag of {summary.study.lag:g} s."


def group_text(summary: Summary, tables: Tables) -> list[str]:
    """Describe an analysis, in paragraphs. A part that did not run yields no sentence."""
    paragraphs = [
        [_series(summary), *_anatomy(summary, tables)],
        [*sample_methods(summary, tables["cohort"], tables["runs"])],
        [*findings_methods(summary, tables)],
        [*_classifier(summary, tables["paths"])],
        [*_evaluation(summary, tables["predictions"]), *_verdict(summary)],
        [*_attribution(summary)],
        [
            *_contrast(summary, tables["enrichment"]),
            *_events(summary, tables["timecourse"]),
            *_behavior(summary, tables["plsc"], tables["severity"]),
        ],
        [*_film(summary)],
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]
