import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.cross_decomposition import PLSSVD
from statsmodels.stats.multitest import multipletests

from bids_dpn.attribution.behavior import Scored, correlations
from bids_dpn.stats.correlation import partial_correlation
from bids_dpn.stats.plsc import plsc

ALONE = np.arange(60)


def test_partial_correlation_has_the_regressions_p_value():
    rng = np.random.default_rng(0)
    x, y, sites = rng.normal(size=(60, 1)), rng.normal(size=60), np.eye(4)[ALONE % 4]
    fitted = sm.OLS(y, np.hstack([x, sites])).fit()
    (r,), (p,) = partial_correlation(x, y, sites, ALONE)
    t = fitted.tvalues[0]
    assert p == pytest.approx(fitted.pvalues[0])
    assert r == pytest.approx(t / np.sqrt(t**2 + 55))


def test_twins_do_not_inflate_the_error_rate():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(30, 2000)).repeat(2, 0), rng.normal(size=30).repeat(2)
    rates = [(partial_correlation(x, y, x[:, :0], families)[1] < 0.05).mean() for families in (ALONE // 2, ALONE)]
    assert 0.03 < rates[0] < 0.07 and rates[1] > 0.12


def test_spearman_equals_scipy_with_missing_scores_and_site_alone_is_not_significant():
    rng, site = np.random.default_rng(0), ALONE % 2
    features = pd.DataFrame({"real": rng.normal(size=60), "by_site": 5 * site + rng.normal(size=60)})
    scores = pd.DataFrame(
        {
            "a": (features["real"] + rng.normal(size=60) / 2).round().mask(ALONE < 9),
            "b": 5 * site + rng.normal(size=60),
            "none": np.nan,
        }
    )
    table = correlations(
        features, Scored(scores, pd.DataFrame({"site": site.astype(str)}), pd.Series(ALONE)), "spearman"
    )
    expected = stats.spearmanr(features["real"], scores["a"], nan_policy="omit")
    assert table.loc[0, ["r", "p"]].tolist() == pytest.approx(list(expected), rel=1e-6)
    assert table["n"].tolist() == [51, 51, 60, 60, 0, 0]
    np.testing.assert_allclose(table["p_fdr"][:4], multipletests(table["p"][:4], method="fdr_bh")[1])
    assert table["significant"].tolist() == [1, 0, 0, 0, 0, 0] and table["p_fdr"][3] < 1e-4


def test_plsc_equals_scikit_learn_and_finds_a_planted_factor():
    rng = np.random.default_rng(0)
    x, y, factor = rng.normal(size=(60, 8)), rng.normal(size=(60, 3)), rng.normal(size=(60, 1))
    x[:, :2] += 2 * factor
    y[:, :1] += 2 * factor
    components = plsc(x, y, x[:, :0], ALONE, 0 * ALONE, 0, 499)
    theirs = PLSSVD(3).fit(*(stats.norm.ppf(stats.rankdata(values, axis=0) / 61) for values in (x, y)))
    np.testing.assert_allclose(np.abs(components.x.weights), np.abs(theirs.x_weights_), atol=1e-8)
    assert (components.p <= 0.05).tolist() == [1, 0, 0] and components.r_held_out > 0.6
    assert np.flatnonzero(components.x.ratios[:, 0] > 3).tolist() == [0, 1]


def test_plsc_holds_its_level_with_many_covariates_and_its_held_out_r_is_not_optimistic():
    rng = np.random.default_rng(0)
    draws = [plsc(*np.hsplit(rng.normal(size=(60, 31)), [8, 11]), ALONE, 0 * ALONE, seed, 99) for seed in range(150)]
    assert np.mean([draw.p[0] <= 0.05 for draw in draws]) <= 0.09
    assert abs(np.mean([draw.r_held_out for draw in draws])) < 0.06
