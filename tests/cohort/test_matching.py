"""Matching against brute force, and the folds that it gives."""

import itertools

import numpy as np
import pandas as pd
import pytest

from bids_dpn.cohort.matching import balance, matched_sets
from bids_dpn.cohort.splits import joined_by_family, stratified, without_relatives

LEVELS = ("case", "control")


def difference(first, second):
    return abs(np.mean(first) - np.mean(second)) / np.sqrt((np.var(first, ddof=1) + np.var(second, ddof=1)) / 2)


def drawn(seed, cases, controls, shift):
    groups = pd.Series(["case"] * cases + ["control"] * controls)
    return groups, pd.DataFrame(
        {"age": np.random.default_rng(seed).normal(size=len(groups)) + shift * (groups == "case")}
    )


@pytest.mark.parametrize("seed", range(6))
def test_no_larger_subsample_is_balanced(seed):
    groups, columns = drawn(seed, 7, 8, 0.8)
    cases, controls = (columns["age"][groups == level].to_numpy() for level in LEVELS)
    sd_before = np.sqrt((cases.var(ddof=1) + controls.var(ddof=1)) / 2)

    def balanced(first, second):
        return difference(first, second) < 0.098 and abs(np.mean(first) - np.mean(second)) < 0.098 * sd_before

    largest = max(
        size
        for size in range(2, 8)
        for pair in itertools.product(itertools.combinations(cases, size), itertools.combinations(controls, size))
        if balanced(*pair)
    )
    kept = matched_sets(groups, LEVELS, columns).index
    assert len(kept) >= 2 * largest
    assert difference(*(columns["age"][kept][groups[kept] == level] for level in LEVELS)) < 0.1


def test_pairs_have_the_least_total_distance():
    groups, columns = drawn(0, 4, 9, 0)
    cases, controls = (columns["age"][groups == level].to_numpy() for level in LEVELS)
    best = min(itertools.permutations(controls, 4), key=lambda chosen: np.abs(cases - chosen).sum())
    assert difference(cases, best) < 0.1
    sets = matched_sets(groups, LEVELS, columns)
    distances = columns["age"].groupby(sets).agg(np.ptp)
    assert distances.sum() == pytest.approx(np.abs(cases - best).sum())


def test_several_groups_are_matched_exactly_on_categories_and_balanced_in_every_pair():
    rng, levels = np.random.default_rng(0), ("a", "b", "c")
    groups = pd.Series(rng.choice(levels, 300))
    columns = pd.DataFrame({"age": rng.normal(size=300) + 0.7 * (groups == "a"), "fd": rng.exponential(size=300)})
    columns["site"] = rng.choice(["x", "y"], 300)
    sets = matched_sets(groups, levels, columns)
    assert sets.max() > 55 and (groups.groupby(sets).agg("".join).map(sorted).map(tuple) == levels).all()
    assert (columns["site"].groupby(sets).nunique() == 1).all()
    table = balance(groups, levels, columns, sets.index).set_index(["positive", "negative", "variable"])
    assert table["smd_after"].abs().max() < 0.1
    assert table["smd_before"]["a", "b", "age"] == pytest.approx(
        difference(*(columns["age"][groups == g] for g in "ab"))
    )


def test_groups_that_do_not_overlap_cannot_be_matched():
    assert matched_sets(*drawn(0, 10, 10, 30)[:1], LEVELS, drawn(0, 10, 10, 30)[1]).empty


def test_a_chain_of_twins_and_matches_still_gives_even_folds_without_a_leak():
    people = np.arange(120)
    sets, families, labels = people // 2, (people + 1) // 2 % 60, people % 2
    splits = without_relatives(stratified(labels, joined_by_family(sets, families, 8), 5, 0), families)
    for train, test in splits.values():
        assert len(test) == 24 and len(train) >= 90
        assert not set(sets[train]) & set(sets[test]) and not set(families[train]) & set(families[test])
