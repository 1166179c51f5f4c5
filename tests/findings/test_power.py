import numpy as np
import pytest

from bids_dpn.analyses.findings.columns import compare, corrected
from bids_dpn.analyses.findings.design import Design
from bids_dpn.analyses.findings.edges import connectivity
from bids_dpn.analyses.findings.means import mean_responses
from bids_dpn.analyses.findings.power import detectable_in
from bids_dpn.cohort.target_number import Number
from tests.findings.made_up import analyse, cohort_of, confounds_of, film_series, halves, noise, regions_of
from tests.helpers import needs_shared, real_series

COLUMNS = 200


def design_of(labels, target=None, families=None):
    cohort = cohort_of(noise(people=len(labels), volumes=10, regions=COLUMNS), labels, families)
    if target:
        cohort = type(cohort)(**vars(cohort) | {"target": target})
    return Design.of(cohort, confounds_of(cohort), 0, 399), regions_of(cohort)


@pytest.mark.parametrize(
    ("labels", "target", "families"),
    [
        (halves(40), None, None),
        (halves(300), None, None),
        ((np.arange(120) < 24) * 1, None, None),
        (halves(120), None, np.arange(120) // 2),
        (np.random.default_rng(0).normal(size=100), Number.named("age"), None),
    ],
    ids=["small", "large", "unequal", "twins", "number"],
)
def test_the_detectable_effect_is_found_four_times_in_five_and_a_smaller_one_is_not(labels, target, families):
    design, rows = design_of(labels, target, families)
    rng = np.random.default_rng(1)

    def drawn():
        values = rng.normal(size=(len(labels), COLUMNS))
        return values if families is None else (values + rng.normal(size=values.shape)[families]) / 2**0.5

    effect = detectable_in([compare(drawn(), design, rows)])
    slope = effect / np.sqrt(1 - effect**2) / labels.std() if target else effect
    assert power(drawn, slope * labels, design, rows) >= 0.7 > power(drawn, 0.6 * slope * labels, design, rows)


def power(drawn, effect, design, rows):
    found = []
    for _ in range(20):
        values = drawn()
        planted = slice(None, None, len(rows) // 6)
        values[:, planted] += effect[:, None] * values[:, planted].std(axis=0)
        found += corrected([compare(values, design, rows)])["significant"][planted].tolist()
    return np.mean(found)


@needs_shared
def test_it_is_found_as_often_in_real_connectivity():
    edges = connectivity(cohort_of([run[:, :20] for run in real_series("abide", 100)]))
    design, rows = design_of(halves(100))
    rng, rows = np.random.default_rng(0), rows[: edges.shape[1]]
    effect = detectable_in([compare(rng.permutation(edges), design, rows)])
    assert 0.7 <= power(lambda: rng.permutation(edges), effect * halves(100), design, rows) <= 0.95


def test_the_detectable_response_is_found_and_half_of_it_is_not():
    _, facts = analyse(cohort_of(noise(0, shared=0), standardise=False))
    found = {1: [], 0.5: []}
    for seed in range(16):
        for share, outcomes in found.items():
            runs = noise(seed, shared=0)
            runs[:30, 40:44, 3] += share * facts.detectable_effects["moments"] * runs[:, 40:44].mean(axis=1).std()
            outcomes.append(analyse(cohort_of(runs, standardise=False))[0]["moments"]["significant"].any())
    assert np.mean(found[1]) >= 0.68 and np.mean(found[0.5]) <= 0.4


def test_a_few_people_could_show_no_effect():
    design, rows = design_of(halves(6))
    assert detectable_in([compare(np.random.default_rng(0).normal(size=(6, COLUMNS)), design, rows)]) is None


def test_the_mean_response_and_its_error_equal_statsmodels():
    import statsmodels.api as sm

    runs, families = noise(people=30, volumes=12, regions=3), np.arange(30) // 2
    runs[4, :, 1] = 0
    response = mean_responses(film_series(cohort_of(runs, families=families, standardise=False)))["positive"]
    for region in range(3):
        has = (np.arange(30) < 15) & runs[:, :, region].any(axis=1)
        fitted = sm.OLS(runs[has, 5, region], np.ones(has.sum())).fit(
            cov_type="cluster", cov_kwds={"groups": families[has]}
        )
        np.testing.assert_allclose([part[5, region] for part in response], [*fitted.params, *fitted.bse], atol=1e-5)
