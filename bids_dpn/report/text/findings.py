"""The findings in the signal, in words: what was found, and how it was tested. A citation is written [@key]."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from bids_dpn.cohort.target import Target
from bids_dpn.errors import listing
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, by_contrast, rows_where

MOST_IN_THE_SUMMARY = 3  # moments
CONFOUNDS = {
    "mean_fd": "mean framewise displacement",
    "scan_time": "scan time",
    "duration": "run duration",
    "missing_regions": "the share of missing regions",
    "repaired": "the share of repaired volumes",
    "filled_volumes": "the share of filled volumes",
}
MEASURES = {  # what each table's rows are, and what they measure
    "conditions": ("pairs of condition and region", "The response to events and ratings"),
    "synchrony": ("regions", "Synchrony with other viewers"),
    "edges": ("pairs of regions", "Connectivity"),
    "networkedges": ("pairs of networks", "Mean connectivity"),
}


def in_words(confounds: Iterable[str]) -> str:
    """List confounds, with those that we measure spelled out."""
    return listing((CONFOUNDS.get(name, name) for name in confounds), 30)


def _trend(level: str, target: Target) -> str:
    """Say which way a value goes with a number, given the half in which it is higher."""
    return "rose" if level == target.positive else "fell"


def moment_sentence(moment: Any, target: Target) -> str:
    """Say when, where, which way and how much, for a row of the table of moments."""
    positive, negative = (moment.positive, moment.negative) if target.is_several else target.levels
    when = f"from {moment.onset:.0f} to {moment.onset + moment.duration:.0f} s"
    if isinstance(moment.run, str):
        when += f" of run {moment.run}"
    differed = f"varied with {target.name}" if target.is_number else "differed"
    if moment.distributed:
        between = f" between {positive} and {negative}" if target.is_several else ""
        sentence = f"The pattern across regions {differed}{between} {when}, though no single region did."
    elif target.is_number:
        trend = _trend(moment.higher_in, target)
        sentence = f"The signal of {moment.name} {trend} with {target.name} {when} (partial r = {moment.effect:.2f})."
    else:
        higher = f"higher in {moment.higher_in} than in {negative if moment.higher_in == positive else positive}"
        sentence = f"The signal of {moment.name} was {higher} {when} (d = {abs(moment.effect):.2f})."
    if moment.regions > 1:
        sentence += f" In all, {moment.regions} regions {differed} then."
    if isinstance(moment.stimulus, str):
        sentence += f" The events just shown: {listing(moment.stimulus.split('; '), 3)}."
    if isinstance(moment.overall_response, str):
        where = "with" if target.is_number else "in"
        sentence += f" This is part of a {moment.overall_response} response {where} {positive} throughout the film."
    return sentence


def _count_sentences(name: str, table: pd.DataFrame, target: Target) -> Iterator[str]:
    """Count a table's findings; of several groups, for each pair that has any."""
    rows, measure = MEASURES[name]
    differed = f"varied with {target.name}" if target.is_number else "differed"
    contrasts = by_contrast(table, list(target.levels))
    if not table["significant"].any():
        between = ", between any two groups" if target.is_several else ""
        tested = max(tests["p_corrected"].count() for _, tests in contrasts)
        yield f"{measure} {differed} in none of {tested:,} {rows}{between}."
    for levels, tests in contrasts:
        significant = rows_where(tests, significant=True)
        counts = []
        for level, count in significant["higher_in"].value_counts().items():
            counts.append(f"{count:,} {_trend(level, target)}" if target.is_number else f"{count:,} higher in {level}")
        between = f" between {' and '.join(levels)}" if target.is_several else ""
        if counts:
            share = f"{len(significant):,} of {tests['p_corrected'].count():,} {rows}"
            yield f"{measure} {differed}{between} in {share}: {' and '.join(counts)}."


def findings_summary(summary: Summary, tables: Tables) -> dict[str, list[str]]:
    """Return the sentences that report each test that ran, by its table."""
    sentences = {}
    if len(tables["moments"]):
        moments = rows_where(tables["moments"], significant=True)
        strongest = [moment_sentence(row, summary.target) for row in moments.head(MOST_IN_THE_SUMMARY).itertuples()]
        if len(moments) > MOST_IN_THE_SUMMARY:
            strongest[-1] += f" These are the strongest of {len(moments)} moments."
        if summary.findings and summary.findings.differs_throughout:
            strongest.insert(0, "The response differs through most of the film.")
        differs = f"varies with {summary.study.target}" if summary.target.is_number else "differs"
        sentences["moments"] = strongest or [f"No moment was found at which the response {differs}."]
    for name in MEASURES:
        if len(tables[name]):
            sentences[name] = list(_count_sentences(name, tables[name], summary.target))
    return sentences


def findings_methods(summary: Summary, tables: Tables) -> Iterator[str]:
    """Describe the tests of the signal that ran."""
    facts = summary.findings
    if not facts or tables["edges"].empty:
        return
    constants = facts.findings_constants
    adjustment = (
        f"adjusted for {in_words(facts.findings_adjusted_for)}" if facts.findings_adjusted_for else "unadjusted"
    )
    target = summary.target
    tested = f"The series were related to {target.name}" if target.is_number else "The groups' series were compared"
    effects = "partial correlations" if target.is_number else "Cohen's d after adjustment"
    yield (
        f"{tested} by linear models, {adjustment}, with missing regions and repaired volumes "
        f"left out. The null came from {facts.findings_draws:,} draws of a wild bootstrap, which flipped the signs of "
        "residuals by family and used each family's own variance. Each kind of test held its family-wise error at "
        f"{constants['alpha']:g} by the largest statistic of each draw. Effects are {effects}."
    )
    if target.is_number:
        yield f"Values over {constants['winsorised_at']:g} robust standard deviations from the median were winsorised."
    if target.is_several:
        yield "Each pair of groups was compared among its own participants, and that error rate covers all pairs."
    if facts.inseparable_confounds:
        sides = f"The upper and lower halves of {target.name}" if target.is_number else "The groups"
        yield f"{sides} did not overlap in {in_words(facts.inseparable_confounds)}, which could not be adjusted for."
    if len(tables["moments"]):
        windows = constants["windows"]
        yield (
            f"Moments were sought in windows of {min(windows):g} to {max(windows):g} s, in each region's own signal "
            "and after weighting the regions by the shrunk inverse of their noise covariance. The weighted statistics "
            f"were the largest |z|, and the sum of z² in excess of {constants['z_threshold'] ** 2:g} over all regions "
            "and over those of one sign. These searches shared one error rate, and echoes of stronger moments were "
            "discounted. A region was named only by its own signal, in the whole search or by a step-down test inside "
            "a significant moment."
        )
        if facts.adjusted_for_local_motion:
            yield "Tests over time also adjusted for head motion around that time."
    if len(tables["conditions"]):
        yield (
            "Each participant's series were regressed on the film's conditions, convolved with the canonical "
            "haemodynamic response, and the coefficients were compared."
        )
    if len(tables["synchrony"]):
        yield (
            "Synchrony was each participant's correlation, region by region, with those outside their family, both "
            f"{'halves of the sample' if target.is_number else 'groups'} weighing the same."
        )
    if len(tables["networkedges"]):
        yield "Edges were Fisher-transformed correlations of regions, also averaged within and between networks."
    else:
        yield "Edges were Fisher-transformed correlations of regions."
