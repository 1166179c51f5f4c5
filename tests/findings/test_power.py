import numpy as np
import pytest

from bids_dpn.analyses.findings.columns import compare, corrected
from bids_dpn.analyses.findings.design import Design
from bids_dpn.analyses.findings.means import mean_responses
from bids_dpn.analyses.findings.power import detectable_in
from bids_dpn.cohort.target_number import Number
from tests.findings.made_up import analyse, cohort_of, confounds_of, film_series, halves, noise, regions_of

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
def test_the_detectable_effect_is_found_about_four_times_in_five(labels, target, families):
    design, rows = design_of(labels, target, families)
    rng = np.random.default_rng(1)

    def drawn():
        values = rng.normal(size=(len(labels), COLUMNS))
        return values if families is None else (values + rng.normal(size=values.shape)[families]) / 2**0.5

    effect = detectable_in([compare(drawn(), design, rows)])
    slope = effect / np.sqrt(1 - effect**2) / labels.std() if target else effect
    found = []
    for _ in range(25):
        values = drawn()
        values[:, :6] += slope * labels[:, None]
        found += corrected([compare(values, design, rows)])["significant"][:6].tolist()
    assert 0.7 <= np.mean(found) <= 0.95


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
