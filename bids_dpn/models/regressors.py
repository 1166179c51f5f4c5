"""The baselines' unfitted regressors, for a number in SD. Each builder takes the seed and the training set's size."""

# ruff: noqa: ARG001
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import LinearSVR
from sklearn.tree import DecisionTreeRegressor

from bids_dpn.models.classifiers import NEIGHBOURS

LASSO_PENALTY = 0.01  # scikit-learn's default of 1 would leave no correlation a weight


def mean(seed: int, n_people: int) -> DummyRegressor:
    """Give everyone the training set's mean."""
    return DummyRegressor()


def nearest_neighbours(seed: int, n_people: int) -> KNeighborsRegressor:
    """Average the nearest training participants."""
    return KNeighborsRegressor(min(NEIGHBOURS, n_people))


def decision_tree(seed: int, n_people: int) -> DecisionTreeRegressor:
    """Grow one tree in full."""
    return DecisionTreeRegressor(random_state=seed)


def random_forest(seed: int, n_people: int) -> RandomForestRegressor:
    """Average many trees, each of whose splits tries as many features as the classifier's do."""
    return RandomForestRegressor(max_features="sqrt", random_state=seed)


def linear_svm(seed: int, n_people: int) -> LinearSVR:
    """Fit a linear support vector machine."""
    return LinearSVR(random_state=seed)


def lasso(seed: int, n_people: int) -> Lasso:
    """Fit least squares with an L1 penalty."""
    return Lasso(LASSO_PENALTY)


def ridge(seed: int, n_people: int) -> Ridge:
    """Fit least squares with an L2 penalty."""
    return Ridge()
