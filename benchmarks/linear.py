"""Softmax and the SVM on 20,000 CIFAR-10 images scaled to 0..1, and a search for softmax's penalty."""

import warnings
from functools import cache, partial

import numpy as np
from inputs import cifar, cifar_features
from scipy.special import log_softmax
from timing import Row

ROWS_USED = 20_000
SOFTMAX_ALPHA, SVM_ALPHA = 1e-3, 1e-2
PROTOCOL_C = 10 ** np.linspace(-6, 5, 45)
# The fewest iterations with which each peer reaches the row's quality.
ITERATIONS = {"lbfgs": 170, "newton-cg": 7, "intel": 120, "torch": 102, "dual": 5, "primal": 1}
EARLY_GAP = 1.0  # the loosest `tol` that there is, and pixelfit reaches it even so

# Each of these gives (C, D) weights for pixels in 0..1, and (C,) biases.


def with_pixelfit(X, y, name, alpha, **options):
    import pixelfit

    model = getattr(pixelfit, name)(alpha * 255**2, **options).fit(X, y)
    assert getattr(model, "duality_gap_", 0) <= model.tol
    return 255 * model.coef_, model.intercept_


def centred(fit, X, y, dtype=np.float32, **options):
    """A peer is given centred rows, on which it converges several times sooner, to the same optimum."""
    X = X.astype(dtype)
    X /= 255
    mean = X.mean(axis=0)
    X -= mean
    with warnings.catch_warnings(action="ignore"):  # of the limit on iterations
        W, b = fit(X, y, **options)
    return W, b - W @ mean


def logistic_regression(X, y, solver, iterations, intel=False):
    if intel:
        from sklearnex.linear_model import LogisticRegression
    else:
        from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=1 / (SOFTMAX_ALPHA * len(X)), solver=solver, tol=1e-9, max_iter=iterations)
    return model.fit(X, y).coef_, model.intercept_


def torch_lbfgs(X, y, iterations):
    import torch

    X, y = torch.from_numpy(X), torch.from_numpy(y)
    W, b = torch.zeros(10, X.shape[1], requires_grad=True), torch.zeros(10, requires_grad=True)
    optimizer = torch.optim.LBFGS([W, b], 1, iterations, tolerance_change=0, line_search_fn="strong_wolfe")

    def objective():
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(X @ W.T + b, y) + SOFTMAX_ALPHA / 2 * (W * W).sum()
        loss.backward()
        return loss

    optimizer.step(objective)
    return W.detach().numpy(), b.detach().numpy()


def linear_svc(X, y, **options):
    from sklearn.svm import LinearSVC

    model = LinearSVC(C=1 / (SVM_ALPHA * len(X)), random_state=0, **options).fit(X, y)
    return model.coef_, model.intercept_


def fitting(fit, **options):
    X, y = (array[:ROWS_USED] for array in cifar())
    fit(X[:100], y[:100], **options)
    return partial(fit, X, y, **options)


def peer(fit, **options):
    return partial(fitting, partial(centred, fit), **options)


def softmax_objective(W, b):
    X, y = (array[:ROWS_USED] for array in cifar())
    W = W.astype(np.float64)
    losses = -log_softmax(X @ (W.T / 255) + b, axis=1)[np.arange(len(y)), y]
    return losses.mean() + SOFTMAX_ALPHA / 2 * np.sum(W**2)


@cache
def softmax_optimum():
    """At a tolerance ten thousand times tighter, in float64. A peer that got lower would show as negative."""
    from pixelfit import SoftmaxClassifier

    X, y = (array[:ROWS_USED] for array in cifar())
    model = SoftmaxClassifier(SOFTMAX_ALPHA * 255**2, tol=1e-8).fit(X, y)
    return softmax_objective(255 * model.coef_, model.intercept_)


def near_the_optimum(answers):
    gaps = {name: softmax_objective(*model) / softmax_optimum() - 1 for name, model in answers.items()}
    return {name: (bool(gap <= 1e-4), f"{gap:.0e} above the optimum") for name, gap in gaps.items()}


def accuracy(W, b):
    """On the last 10,000 training images."""
    X, y = (array[-10_000:] for array in cifar())
    return np.mean((X @ (W.T / 255) + b).argmax(axis=1) == y)


@cache
def svm_accuracy():
    """Of pixelfit's SVM at its default tolerance."""
    return accuracy(*with_pixelfit(*(array[:ROWS_USED] for array in cifar()), "SVMClassifier", SVM_ALPHA))


def as_accurate(answers):
    right = {name: accuracy(*model) for name, model in answers.items()}
    return {name: (bool(share >= svm_accuracy() - 0.01), f"{share:.1%}") for name, share in right.items()}


def search_for_alpha(solver):
    from sklearn.linear_model import LogisticRegressionCV

    from pixelfit import SearchCV, SoftmaxClassifier

    X, y = cifar_features("dinov2")

    def ours():
        alphas = 1 / (PROTOCOL_C * len(X) * 4 / 5)
        return SearchCV(SoftmaxClassifier(), {"alpha": alphas}, cv=5).fit(X, y).best_score_

    def theirs():
        with warnings.catch_warnings(action="ignore"):
            search = LogisticRegressionCV(Cs=PROTOCOL_C, cv=5, solver=solver, n_jobs=-1)
            search.fit(X - X.mean(axis=0), y)
        scores = search.scores_[0] if isinstance(search.scores_, dict) else search.scores_
        return scores.mean(axis=0).max()

    return theirs if solver else ours


def same_best(answers):
    leads = {name: best - answers["pixelfit"] for name, best in answers.items()}
    return {
        name: (bool(abs(lead) <= 0.003), f"top score {100 * lead:+.2f} points from pixelfit's")
        for name, lead in leads.items()
    }


ROWS = [
    Row(
        "softmax",
        "softmax, CIFAR 20,000, alpha 1e-3, to 1e-4 of the optimum",
        {
            "pixelfit": partial(fitting, with_pixelfit, name="SoftmaxClassifier", alpha=SOFTMAX_ALPHA),
            "torch L-BFGS": peer(torch_lbfgs, iterations=ITERATIONS["torch"]),
            "scikit-learn-intelex": peer(
                logistic_regression, solver="lbfgs", iterations=ITERATIONS["intel"], intel=True
            ),
            **{
                f"scikit-learn {solver}": peer(
                    logistic_regression, solver=solver, iterations=ITERATIONS[solver]
                )
                for solver in ("newton-cg", "lbfgs")
            },
        },
        near_the_optimum,
    ),
    Row(
        "svm",
        "SVM, CIFAR 20,000, alpha 1e-2: pixelfit to a gap of 1e-3, a peer to within a point of it",
        {
            "pixelfit": partial(fitting, with_pixelfit, name="SVMClassifier", alpha=SVM_ALPHA),
            "LinearSVC dual": peer(linear_svc, dtype=np.float64, dual=True, max_iter=ITERATIONS["dual"]),
            "LinearSVC primal": peer(linear_svc, dtype=np.float64, dual=False, max_iter=ITERATIONS["primal"]),
        },
        as_accurate,
    ),
    Row(
        "svm-early",
        "the same SVM, where pixelfit too stops within a point of its optimum's accuracy",
        {
            "pixelfit": partial(fitting, with_pixelfit, name="SVMClassifier", alpha=SVM_ALPHA, tol=EARLY_GAP),
            "LinearSVC dual": peer(linear_svc, dtype=np.float64, dual=True, max_iter=ITERATIONS["dual"]),
        },
        as_accurate,
    ),
    Row(
        "softmax-search",
        "search, softmax, 45 alphas × 5 folds, DINOv2 of CIFAR 5,000",
        {
            "pixelfit": partial(search_for_alpha, None),
            "LogisticRegressionCV newton-cg": partial(search_for_alpha, "newton-cg"),
            "LogisticRegressionCV lbfgs": partial(search_for_alpha, "lbfgs"),
        },
        same_best,
    ),
]
