"""The baselines' unfitted classifiers. Each builder takes the seed and the size of the training set."""

# ruff: noqa: ARG001
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

NEIGHBOURS = 5


def majority(seed: int, n_people: int) -> DummyClassifier:
    """Give everyone the training set's prevalence."""
    return DummyClassifier()


def nearest_neighbours(seed: int, n_people: int) -> KNeighborsClassifier:
    """Vote among the nearest training participants."""
    return KNeighborsClassifier(min(NEIGHBOURS, n_people))


def decision_tree(seed: int, n_people: int) -> DecisionTreeClassifier:
    """Grow one tree in full."""
    return DecisionTreeClassifier(random_state=seed)


def random_forest(seed: int, n_people: int) -> RandomForestClassifier:
    """Average many trees."""
    return RandomForestClassifier(random_state=seed)


def linear_svm(seed: int, n_people: int) -> LinearSVC:
    """Fit a linear support vector machine."""
    return LinearSVC(random_state=seed)


def logistic(seed: int, n_people: int) -> LogisticRegression:
    """Fit logistic regression with an L2 penalty."""
    return LogisticRegression(max_iter=1000)


def lasso(seed: int, n_people: int) -> LogisticRegression:
    """Fit logistic regression with an L1 penalty."""
    return LogisticRegression(l1_ratio=1, solver="newton-cd", random_state=seed)


def ridge(seed: int, n_people: int) -> RidgeClassifier:
    """Fit least squares with an L2 penalty."""
    return RidgeClassifier()


def balanced_ridge(seed: int, n_people: int) -> RidgeClassifier:
    """Fit ridge with every class weighing the same, however few its members."""
    return RidgeClassifier(class_weight="balanced")
