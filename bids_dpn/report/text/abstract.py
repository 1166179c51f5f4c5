"""The report's first screen, in plain sentences: whether, when, where, which way and how much.

The tables are those of `names.readable`.
"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bids_dpn.cohort.target import Target
from bids_dpn.report import film, verdict
from bids_dpn.report.figures.performance import TITLES
from bids_dpn.report.names import joined
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables, by_contrast, rows_where
from bids_dpn.stats.power import detectable_score

MOST_MOMENTS = 3
HUB_SHARE = 0.1  # a region that takes part in this share of many significant edges is named
MANY_EDGES = 20
MEASURES = {  # what each table measures, and what its rows are
    "conditions": ("the response to events", "pairs of event and region"),
    "synchrony": ("synchrony with other viewers", "regions"),
    "edges": ("connectivity", "pairs of regions"),
    "networkedges": ("mean connectivity", "pairs of networks"),
}


def _capitalised(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]


def _in(region: str) -> str:
    return region if region.startswith("near ") else f"in {region}"


def _group(level: str) -> str:
    return f"group {level}" if level[0].isdigit() else f"the {level} group"


def _size(effect: float, target: Target) -> str:
    return f"partial r = {effect:.2f}" if target.is_number else f"d = {abs(effect):.2f}"


def _with_size(place: str, effect: float, target: Target) -> str:
    """Follow a place with the effect there, in the brackets that it may already end with."""
    opening = f"{place[:-1]}; " if place.endswith(")") else f"{place} ("
    return f"{opening}{_size(effect, target)})"


def _verb(effect: float, target: Target) -> str:
    if target.is_number:
        return "rose" if effect > 0 else "fell"
    return "was higher" if effect > 0 else "was lower"


def _direction(effect: float, levels: list[str], target: Target) -> str:
    """Say which way an effect goes, as the verb of a sentence."""
    where = f"with {target.name}" if target.is_number else f"in {_group(levels[0])} than in {_group(levels[1])}"
    return f"{_verb(effect, target)} {where}"


def _differed(target: Target) -> str:
    return f"varied with {target.name}" if target.is_number else "differed"


def _could_have_found(summary: Summary, name: str) -> str:
    """Say how large an effect a test would have found."""
    if not summary.findings or name not in summary.findings.detectable_effects:
        return ""
    effect = summary.findings.detectable_effects[name]
    if effect is None:
        return " So few people could hardly have shown an effect of any size."
    constants = summary.findings.findings_constants
    where = f" in one region for {constants['power_window']:g} s" if name == "moments" else ""
    return f" The study had {constants['power']:.0%} power for {_size(effect, summary.target)}{where}."


def sample_sentence(summary: Summary, tables: Tables) -> str:
    """Say who was analysed, and by which regions."""
    study, included = summary.study, rows_where(tables["cohort"], included=True)
    if summary.target.is_number:
        values = included["value"].dropna()
        who = f"{values.mean():.3g} ± {values.std():.2g}" if len(values) > 1 else "unknown"
    else:
        counts = {level: (included["group"] == level).sum() for level in study.levels}
        who = ", ".join(
            f"{n} in {_group(level)}" if level[0].isdigit() else f"{n} {level}" for level, n in counts.items()
        )
    sites = included["site"].nunique() if "site" in included else 0
    where = f" at {sites} sites" if sites > 1 else ""
    atlas = f"{study.regions} regions of the {study.atlas} atlas"
    return f"{len(included):,} participants ({study.target}: {who}){where}; task {study.task}; {atlas}."


def prediction_sentences(summary: Summary, tables: Tables) -> str:
    """Give the score behind the verdict and, if it is at chance, the one that would have been found."""
    target, metrics = summary.target, tables["metrics"]
    lead = verdict.lead_score(metrics, summary.model.model, target) if summary.model else None
    if lead is None:
        return ""
    title, chance = TITLES[target.scoring.lead], target.scoring.chance
    text = (
        f"In held-out participants, {title} = {lead['value']:.2f} "
        f"(95% interval {lead['ci_low']:.2f} to {lead['ci_high']:.2f}; chance is {chance:g})."
    )
    if not lead["ci_low"] > chance:
        detectable = detectable_score(chance, lead["ci_low"], lead["ci_high"])
        if not detectable < 1:
            return f"{text} So few people could hardly have shown any prediction."
        return f"{text} The study could have found an {title} of about {detectable:.2f}."
    if summary.verdict and summary.model and summary.model.covariates_used:
        text += f" From brain activity alone, it is {summary.verdict.brain_score:.2f}."
    confounds = verdict.lead_score(metrics, "confounds", target)
    if confounds is not None:
        text += f" The confounds, with no brain data, give {confounds['value']:.2f}."
    within_sites = rows_where(metrics, model=lead["model"], metric="r_within_sites")["value"].dropna()
    if len(within_sites):
        text += f" Within sites, r = {within_sites.item():.2f}."
    return text


def moment_sentence(moment: Any, summary: Summary, tables: Tables) -> str:
    """Say when, where, which way and how much, for a row of the table of moments."""
    target = summary.target
    levels = [moment.positive, moment.negative] if target.is_several else list(target.levels)
    when = f"from {moment.onset:.0f} to {moment.onset + moment.duration:.0f} s"
    if isinstance(moment.run, str):
        when += f" of run {moment.run}"
    shown = [f"\u201c{what}\u201d" for what in film.on_screen(moment, summary, tables)]
    meanwhile = f", while {joined(shown)} {'were' if shown[1:] else 'was'} on screen" if shown else ""
    if moment.distributed:
        between = f" between {_group(levels[0])} and {_group(levels[1])}" if target.is_several else ""
        sentence = f"The pattern across regions {_differed(target)}{between} {when}{meanwhile}. No single region did."
    else:
        direction, size = _direction(moment.effect, levels, target), _size(moment.effect, target)
        sentence = f"The response {direction} {_in(moment.label)} {when} ({size}){meanwhile}."
    if moment.regions > 1:
        sentence += f" In all, {moment.regions} regions {_differed(target)} then."
    if isinstance(moment.overall_response, str):
        where = f"with {target.name}" if target.is_number else f"in {_group(levels[0])}"
        swing = "less" if moment.overall_response == "weaker" else "more"
        sentence += f" This is part of a response that rises and falls {swing} {where} throughout the film."
    return sentence


def _moment_sentences(summary: Summary, tables: Tables) -> list[str]:
    moments = rows_where(tables["moments"], significant=True)
    if moments.empty:
        nothing = f"No moment was found at which the response {_differed(summary.target)}."
        return [nothing + _could_have_found(summary, "moments")]
    sentences = [moment_sentence(row, summary, tables) for row in moments.head(MOST_MOMENTS).itertuples()]
    if len(moments) > MOST_MOMENTS:
        sentences[-1] += f" These are the strongest of {len(moments)} moments."
    if summary.findings and summary.findings.differs_throughout:
        sentences.insert(0, "The response differs through most of the film.")
    return sentences


def _place(name: str, row: pd.Series) -> str:
    """Say where a row of a table of tests lies."""
    if name == "conditions":
        return f"for \u201c{row['condition']}\u201d {_in(row['label'])}"
    if name == "synchrony":
        return _in(row["label"])
    if name == "edges":
        ends = [f"a region {end}" if end.startswith("near ") else end for end in row[["label_1", "label_2"]]]
        return f"between {ends[0]} and {ends[1]}"
    if row["name_1"] == row["name_2"]:
        return f"within the network {row['name_1']}"
    return f"between the networks {row['name_1']} and {row['name_2']}"


def _hub(edges: pd.DataFrame) -> str:
    counts = pd.concat([edges["label_1"], edges["label_2"]]).value_counts()
    if len(edges) < MANY_EDGES or counts.iloc[0] < HUB_SHARE * len(edges):
        return ""
    return f" Of these pairs, {counts.iloc[0]} have one end {_in(counts.index[0])}."


def _strongest(name: str, findings: pd.DataFrame, target: Target) -> str:
    """End a sentence that counts these findings with the place and the size of the largest."""
    largest = findings.loc[findings["effect"].abs().idxmax()]
    lead_in = ", most strongly" if len(findings) > 1 else ":"
    return f"{lead_in} {_with_size(_place(name, largest), largest['effect'], target)}."


def _found(name: str, tests: pd.DataFrame, levels: list[str], target: Target) -> str:
    """Give the commoner direction of one contrast's findings, its largest effect, and how many went the other way."""
    measure, rows = MEASURES[name]
    significant = rows_where(tests, significant=True)
    higher = significant["effect"] > 0
    sign = 1 if higher.mean() > 0.5 else -1
    usual, opposite = significant[sign * significant["effect"] > 0], significant[sign * significant["effect"] < 0]
    share = f"{len(usual):,} of {tests['p_corrected'].count():,} {rows}"
    sentence = f"{_capitalised(measure)} {_direction(sign, levels, target)} in {share}{_strongest(name, usual, target)}"
    if name == "edges":
        sentence += _hub(usual)
    if len(opposite):
        sentence += f" It {_verb(-sign, target)} in {len(opposite):,}{_strongest(name, opposite, target)}"
    return sentence


def _test_sentences(name: str, summary: Summary, table: pd.DataFrame) -> Iterator[str]:
    """Report a table of tests; of several groups, each pair that has a finding."""
    target, (measure, rows) = summary.target, MEASURES[name]
    contrasts = by_contrast(table, list(target.levels))
    if not table["significant"].any():
        between = ", between any two groups" if target.is_several else ""
        tested = max(tests["p_corrected"].count() for _, tests in contrasts)
        nothing = f"{_capitalised(measure)} {_differed(target)} in none of {tested:,} {rows}{between}."
        yield nothing + _could_have_found(summary, name)
    for levels, tests in contrasts:
        if tests["significant"].any():
            yield _found(name, tests, levels, target)


def findings_summary(summary: Summary, tables: Tables) -> dict[str, list[str]]:
    """Return the sentences that report each test that ran, by its table."""
    sentences = {}
    if len(tables["moments"]):
        sentences["moments"] = _moment_sentences(summary, tables)
    for name in MEASURES:
        if len(tables[name]):
            sentences[name] = list(_test_sentences(name, summary, tables[name]))
    return sentences
