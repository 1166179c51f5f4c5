"""What the findings record beside their tables."""

from typing import Any

from bids_dpn.analyses.facts import Facts


class FindingsFacts(Facts):
    """How the signal was tested.

    `inseparable_confounds` leave nothing to compare and were not adjusted for: every finding is one of the target *or*
    of them. `skipped_findings` gives the reason for each test that did not run. `share_differing` is, for each film,
    the share of its time in which the response differs; `differs_throughout` lists those where that is over half.
    `detectable_effects` has the effect that each kind of test would have found; None if there are too few families.
    """

    findings_adjusted_for: list[str]
    inseparable_confounds: list[str]
    adjusted_for_local_motion: bool
    findings_families: int
    findings_draws: int
    findings_constants: dict[str, Any]
    skipped_findings: dict[str, str]
    detectable_effects: dict[str, float | None]
    share_differing: dict[str, float]
    differs_throughout: list[str]
