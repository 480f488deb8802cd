"""The WL kernel baselines: an SVM whose round count and C are selected on the validation split."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, SVR

from wlkit.data.folds import Fold
from wlkit.data.tasks import Task
from wlkit.kernel import WLKernel
from wlkit.runtime.kernels import Array
from wlkit.train.fold_results import FoldResult, TrainingContext

ROUNDS = range(6)
PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)
# Few rounds with a large C converge slowly, and are never the best choice.
_MAX_ITERATIONS_PER_GRAPH = 50

type Predictor = Callable[[Array], Array]  # takes kernel values [graphs, training graphs]


def fit_svm(kind: str, context: TrainingContext, fold: Fold) -> FoldResult:
    """Fit an SVM for each round count and C, and return the result that validates best.

    Its class scores rank the graphs, but are not calibrated probabilities.
    """
    graphs = context.graphs
    best_score, result = -np.inf, FoldResult()
    for rounds in ROUNDS:
        kernel = WLKernel(rounds, normalize=True, kind=kind).fit(graphs[fold.train])
        matrix = kernel.transform(graphs)
        gram_matrix = matrix[fold.train]
        for penalty in PENALTIES:
            with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
                predict = _fit_predictor(gram_matrix, context.task.take(fold.train), penalty)
            predictions = predict(matrix[fold.validation])
            if (
                score := context.compute_selection_score(predictions, fold.validation)
            ) > best_score:
                best_score = score
                result = FoldResult(
                    hyperparameters={"rounds": rounds, "C": penalty}, predictions=predict(matrix)
                )
    return result


def _fit_predictor(gram_matrix: Array, task: Task, penalty: float) -> Predictor:
    """Fit the SVMs of `task`: one for classification, or one per target."""
    if task.has_classes:
        return _fit_classifier(gram_matrix, task.targets, task.output_count, penalty)
    columns = [_fit_target(gram_matrix, y, task.is_regression, penalty) for y in task.targets.T]
    return lambda rows: np.stack([predict(rows) for predict in columns], axis=1)


def _fit_target(gram_matrix: Array, y: Array, is_regression: bool, penalty: float) -> Predictor:
    """Fit one regression or binary target `y`, ignoring the graphs where it is NaN."""
    labeled = np.flatnonzero(~np.isnan(y))
    gram_matrix = gram_matrix if len(labeled) == len(y) else gram_matrix[np.ix_(labeled, labeled)]
    y = y[labeled]
    if len(np.unique(y)) < 2:
        return lambda rows: np.full(len(rows), y[0] if len(y) else 0)
    if not is_regression:
        classify = _fit_classifier(gram_matrix, y.astype(int), 2, penalty)
        return lambda rows: classify(rows[:, labeled])[:, 1]
    svm = SVR(C=penalty, kernel="precomputed", max_iter=_MAX_ITERATIONS_PER_GRAPH * len(y))
    svm.fit(gram_matrix, (y - y.mean()) / y.std())
    return lambda rows: svm.predict(rows[:, labeled]) * y.std() + y.mean()


def _fit_classifier(gram_matrix: Array, y: Array, class_count: int, penalty: float) -> Predictor:
    """Fit an SVC whose predictor returns shape [graphs, class_count]."""

    def encode_one_hot(class_indices: Array) -> Array:
        return np.asarray(class_indices[:, None] == np.arange(class_count), float)

    if len(np.unique(y)) == 1:
        return lambda rows: encode_one_hot(np.full(len(rows), y[0]))
    svm = SVC(C=penalty, kernel="precomputed", max_iter=_MAX_ITERATIONS_PER_GRAPH * len(y)).fit(
        gram_matrix, y
    )
    if class_count > 2:
        return lambda rows: encode_one_hot(svm.predict(rows))
    # Round to float32, so that rounding errors do not rank equivalent graphs.
    return lambda rows: expit(svm.decision_function(rows).astype("f")[:, None] * [-1.0, 1.0])
