"""Several labels an image: the search for alpha that `train` runs, on UC Merced's 17 labels."""

import warnings
from functools import partial

import numpy as np
from inputs import aerial_features
from timing import Row

# The loosest tolerance, in steps of about 3, at which scikit-learn's best candidate is as good as ours.
TOLERANCE = 3e-3


def precision(y, scores):
    """Both sides score by pixelfit's average precision, which is scikit-learn's without its checks."""
    from pixelfit.targets.assessment import average_precision

    return average_precision(y == 1, scores)


def score_model(model, X, y):
    return precision(y, X @ model.coef_.ravel())


def search(solver):
    """Every alpha on five folds, then a refit. The answer is the best alpha's mean average precision."""
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import scale

    from pixelfit.classifiers.linear import SOFTMAX
    from pixelfit.classifiers.task import Split, Task
    from pixelfit.targets import LabelSets

    X, Y = aerial_features()
    X = scale(X.astype(np.float64)).astype(np.float32)
    task = Task(X, LabelSets(Y.astype(np.float32), Y.shape[1]))
    splits = [Split(*rows) for rows in KFold(5, shuffle=True, random_state=0).split(X)]
    grid = SOFTMAX.default_grid(task, splits, 0)

    def ours():
        precisions = np.empty(len(grid))
        for index, folds in SOFTMAX.score_grid(task, splits, grid):
            pairs = zip(splits, folds, strict=True)
            precisions[index] = np.mean([list(map(precision, Y[s.test].T, scores.T)) for s, scores in pairs])
        SOFTMAX.fit(task, grid[precisions.argmax()])
        return precisions.max()

    def theirs():
        Cs = [1 / (settings.alpha * len(splits[0].train)) for settings in grid]
        options = {"solver": solver, "tol": TOLERANCE, "scoring": score_model, "n_jobs": -1}
        with warnings.catch_warnings(action="ignore"):
            found = [LogisticRegressionCV(Cs=Cs, cv=splits, **options).fit(X, y).scores_ for y in Y.T]
        by_label = [scores[1] if isinstance(scores, dict) else scores for scores in found]
        return np.mean(by_label, axis=(0, 1)).max()

    return theirs if solver else ours


def as_precise(answers):
    leads = {name: best - answers["pixelfit"] for name, best in answers.items()}
    return {
        name: (bool(lead >= -0.003), f"top mean average precision {lead:+.4f} from pixelfit's")
        for name, lead in leads.items()
    }


ROWS = [
    Row(
        "labels-search",
        "search, 17 labels, every default alpha × 5 folds, DINOv2 of 2,100 aerial photos",
        {
            "pixelfit": partial(search, None),
            "LogisticRegressionCV a label, lbfgs": partial(search, "lbfgs"),
            "LogisticRegressionCV a label, newton-cg": partial(search, "newton-cg"),
        },
        as_precise,
    )
]
