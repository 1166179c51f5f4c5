"""Methods text on the tests of the signal."""

from collections.abc import Iterator

from bids_dpn.report.names import in_words
from bids_dpn.report.summary import Summary
from bids_dpn.report.tables import Tables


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
    yield (
        "Where nothing was found, we give the effect in one typical region or connection that would have passed the "
        f"corrected threshold with {constants['power']:.0%} power."
    )
