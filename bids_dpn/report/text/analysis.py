"""Methods text that describes what ran at the group level. A citation is written [@key]."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from bids_dpn.cohort.alignment import SAME_TR
from bids_dpn.cohort.exclusions import left_out
from bids_dpn.errors import listing
from bids_dpn.report.text.extraction import extraction_text, named_atlas

ENCODER = "three blocks of convolution over time, batch normalisation and ReLU ({width}, {width} and {wide} channels)"
MODELS = {
    "dualpath": f"DualPathNet: {ENCODER}, pooled both by the mean and by attention",
    "global": f"DualPathNet's global path: {ENCODER}, pooled by the mean",
    "attention": f"DualPathNet's attention path: {ENCODER}, pooled by attention",
    "lstm": f"{ENCODER}, followed by an LSTM",
    "stdnn": (
        "stDNN: two blocks of convolution, ReLU and max pooling ({width} and {wide} channels), with the LDAM loss "
        "and deferred re-weighting [@ldam]"
    ),
    "dualpath-conn": (
        f"an ensemble of five DualPathNets ({ENCODER}, pooled both by the mean and by attention), joined by ridge "
        "regression on the tangent-space covariance [@tangent] of series smoothed over neighbouring volumes; the "
        "paths and covariates were fused by logistic regression on inner-fold predictions"
    ),
}
CONTROLS = {
    "projection": "refitting after regressing out the covariates",
    "combat": "refitting after ComBat harmonisation [@combat], with and without site as an input",
    "site": "leaving each site out",
    "motion": "tests of head motion against group, errors and attribution",
    "maps": "removing the top regions, and refitting on shuffled labels",
}


def _cohort(summary: dict[str, Any], people: pd.DataFrame, runs: pd.DataFrame) -> Iterator[str]:
    options, counts = summary["Options"], people["group"][people["included"]].value_counts()
    yield (
        f"We compared {summary['Target']} = {summary['Positive']} (n = {counts.get(summary['Positive'], 0)}) with "
        f"{summary['Negative']} (n = {counts.get(summary['Negative'], 0)}) in task {summary['Task']}."
    )
    for segment in options["segments"]:
        yield f"Only volumes {segment} were used, z-scored again."
    rules = {
        "mean_fd": f"mean framewise displacement over {options['max_mean_fd']:g} mm",
        "repaired": f"over {options['max_repaired']:.0%} of volumes repaired",
        "missing_regions": f"over {options['max_missing_regions']:.0%} of regions missing",
    }
    used = runs[runs["included"]]
    applied = [
        rule + " (where known)" * bool(used[name].isna().any()) for name, rule in rules.items() if runs[name].count()
    ]
    yield (
        "Nobody was excluded for motion or coverage."
        if options["skip_qc"]
        else f"Runs were screened for {', and for '.join(applied)}."
    )
    if not people["included"].all():
        yield left_out(people.fillna({"reason": ""}))
    tr = summary["RepetitionTime"]
    if resampled := (abs(used["repetition_time"] / tr - 1) > SAME_TR).sum():
        yield f"{resampled} of the {len(used)} runs were resampled to a repetition time of {tr:g} s."
    else:
        yield f"The repetition time was {tr:g} s."
    if used["participant_id"].duplicated().any():
        yield "Each participant's logits were averaged over runs."


def _training(summary: dict[str, Any]) -> Iterator[str]:
    spec, options = summary["Spec"], summary["Options"]
    yield (
        "The classifier, built with PyTorch [@torch], was "
        f"{MODELS[spec['model']].format(width=spec['width'], wide=2 * spec['width'])}."
    )
    yield f"Its covariates were: {listing(summary['CovariatesUsed'], 50)}."
    if "Transfer" in summary:
        yield (
            f"Nothing was fitted on this cohort: {summary['Folds']} saved fold models each scored the participants "
            "that they had not trained on, and their logits were averaged."
        )
        return
    settings = (
        f"learning rate {spec['learning_rate']:g}, batch size {spec['batch_size']}, dropout {spec['dropout']:g}, "
        f"weight decay {spec['weight_decay']:g}"
    )
    if options["search_trials"]:
        pruned = ", pruned by successive halving" * (options["search_pruning"] == "yes")
        settings = (
            f"settings chosen by AUC on inner folds from {options['search_trials']} random draws [@optuna]{pruned}"
        )
    if spec["model"] == "dualpath-conn":
        yield (
            f"The networks were trained with AdamW ({settings}) for {spec['max_epochs']} epochs of one cycle, on "
            "crops that blend two participants of one class, with crops and attention drawn to any moment at which "
            "the training classes' mean responses differed."
        )
    else:
        least, most = min(summary["Epochs"]), max(summary["Epochs"])
        yield f"It was trained with Adam ({settings}) for {f'{least} to ' * (least < most)}{most} epochs."
        if stopped := sum(summary["EarlyStopping"]):
            yield (
                f"In {stopped} of the {summary['Folds']} folds, an inner tenth of the training set chose the epoch "
                f"with the best accuracy, of at most {spec['max_epochs']}."
            )


def _evaluation(summary: dict[str, Any], baselines: list[str]) -> Iterator[str]:
    options = summary["Options"]
    folds = (
        f"{summary['Folds']} folds given by {options['fold_column']}"
        if "fold_column" in options
        else f"{summary['Folds']} stratified folds"
    )
    repeats = f", repeated {options['repeats']} times" * (options["repeats"] > 1)
    yield f"We cross-validated over {folds}{repeats}, and never trained on a held-out participant or a listed relative."
    yield "Scores are means over folds, with 95% intervals from 1,000 bootstrap samples of families."
    if baselines:
        yield (
            f"Baselines ({listing(baselines, 20)}) [@sklearn] ran on the same folds, and were compared by the "
            "corrected resampled t-test [@nadeau] with Holm's correction."
        )
    if options["permutations"]:
        yield (
            f"The cross-validation was repeated with {options['permutations']} permutations of the labels, within "
            "site and by family."
        )
    if summary["Controls"]:
        yield f"Controls were: {'; '.join(CONTROLS[name] for name in summary['Controls'])}."


def _attribution(summary: dict[str, Any]) -> Iterator[str]:
    yield (
        "Each participant's logit was attributed to regions and volumes by Integrated Gradients [@ig] (zero baseline, "
        f"{summary['Options']['ig_steps']} Gauss-Legendre steps for the neural paths), using only models that had not "
        "trained on them."
    )
    if summary["NotTimeLocked"]:
        yield (
            "Regions were ranked by absolute attribution summed over time, as the median over folds of each "
            "group's mean."
        )
    else:
        yield (
            "Regions were ranked by their number of cells among the top 5% of the region-by-time map of absolute "
            "attribution, the median over folds of each group's mean."
        )
    if summary["DevAtlas"]:
        yield "Regions were assigned to Dev-Atlas [@devatlas] networks by overlap."


def _inference(summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> Iterator[str]:
    options = summary["Options"]
    if "AdjustedFor" in summary:
        yield (
            "Signed attribution was standardised within folds and compared between groups, adjusting for "
            f"{listing(['fold', *summary['AdjustedFor']], 30)}, by 1,999 Freedman-Lane permutations [@lane] of "
            "families, with the null widened by the square root of two for the dependence between folds, and the "
            "family-wise error held by the maximum statistic."
        )
        yield (
            f"The same permutations tested {'network enrichment, and ' * bool(len(tables['enrichment']))}distances "
            "between fingerprints (each region's median attribution over time) within against between groups."
        )
    if not summary["NotTimeLocked"] and "NoEvents" not in summary:
        if options["event_correction"] == "none":
            yield (
                "Events were runs of volumes at which attention differed by Welch's t-test at p < 0.05, without "
                "correction."
            )
        else:
            motion = " and for nearby motion" * bool(tables["timecourse"]["fd_positive"].count())
            yield (
                f"Events were runs of p < 0.05 in log attention less its median over time, adjusted likewise{motion}, "
                "whose cluster mass passed the permutation test; each is given at half its peak."
            )
    if options["behavior"]:
        yield (
            f"Within {'each group' if options['behavior_groups'] == 'each' else 'the positive group'}, "
            f"{listing(options['behavior'], 50)} were related to fingerprints by Spearman correlation and to the top "
            "regions' attribution by partial correlation, with FDR correction."
        )
    if len(tables["plsc"]):
        yield (
            "Among participants who had every score, PLSC [@plsc] related them to attribution in "
            f"{summary['LatentFeatures']}, with 5,000 permutations and bootstrap samples."
        )


def _film(options: dict[str, Any]) -> Iterator[str]:
    if "annotation_file" in options:
        yield "The film's scenes and their labels were given in a table."
    elif "stimulus" in options:
        embedder, captioner = (Path(options[name]).name for name in ("embedding_model", "caption_model"))
        yield (
            f"The film was cut into scenes with PySceneDetect. Scenes were model-labelled: {embedder} embedded a "
            "frame a second, for k-means clusters and zero-shot emotion over 30 prompts"
            + (f", and {captioner} captioned each middle frame." if captioner != "none" else ".")
        )
    if "ratings_file" in options:
        yield (
            "Continuous ratings were z-scored within rater and averaged, and their correlation with the group time "
            "courses was tested against circular shifts."
        )
    if options.keys() & {"annotation_file", "stimulus", "ratings_file"}:
        yield f"The film began {options['stimulus_onset']:g} s into the scan, and was aligned with a lag of 4 s."


def group_text(summary: dict[str, Any], tables: dict[str, pd.DataFrame]) -> list[str]:
    """Describe an analysis, in paragraphs."""
    baselines = [name for name in tables["predictions"]["model"].unique() if name != summary["Model"]]
    ready_made = (
        f"Ready-made series of {summary['Regions']} regions of {named_atlas(summary['Atlas'])} were z-scored "
        f"and analysed with bids_dpn {summary['SoftwareVersion']}."
    )
    paragraphs = [
        [extraction_text(summary["Cleaning"], summary["Atlas"]) if summary["Cleaning"] else ready_made],
        [*_cohort(summary, tables["cohort"], tables["runs"]), *_training(summary)],
        [] if "Transfer" in summary else list(_evaluation(summary, baselines)),
        *((list(_attribution(summary)), list(_inference(summary, tables))) if "NotTimeLocked" in summary else ()),
        list(_film(summary["Options"])),
    ]
    return [" ".join(sentences) for sentences in paragraphs if sentences]
