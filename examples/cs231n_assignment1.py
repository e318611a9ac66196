"""The first assignment of Stanford's CS231n, from end to end, with the course's figures beside ours.

    pip install ".[examples]"
    python examples/cs231n_assignment1.py cifar-10-batches-bin -o plots

Each function below is one of the course's notebooks, or a part of one. docs/tutorial.md explains the ideas.
"""

import argparse
from functools import partial
from pathlib import Path
from timeit import repeat
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.model_selection import KFold

import pixelfit
from pixelfit import KNNClassifier, NetClassifier, SearchCV, SoftmaxClassifier, SVMClassifier, nn

IMAGE_SHAPE = (32, 32, 3)
LINEAR = {"SVM": SVMClassifier, "softmax": SoftmaxClassifier}
LOSSES = {
    "SVM": (nn.svm_loss_naive, nn.svm_loss_vectorized),
    "softmax": (nn.softmax_loss_naive, nn.softmax_loss_vectorized),
}


class Examples(NamedTuple):
    X: np.ndarray  # (N, D)
    y: np.ndarray  # (N,) class names

    def take(self, rows):
        return Examples(self.X[rows], self.y[rows])


class Splits(NamedTuple):
    train: Examples
    validation: Examples
    test: Examples


class Result(NamedTuple):
    """A row of the final table."""

    model: str
    validation: float
    test: float
    course: str


def split(dataset):
    """The course's split: 49,000 images to train on, the last 1,000 to validate, and 1,000 to test."""
    train, test = (Examples(p.inputs.reshape(len(p), -1), p.labels) for p in (dataset.train, dataset.test))
    return Splits(train.take(slice(49_000)), train.take(slice(49_000, None)), test.take(slice(1000)))


def centred(data):
    """Every split, less the mean of the training split."""
    mean = data.train.X.mean(axis=0).astype(np.float32)
    return Splits(*(Examples(X - mean, y) for X, y in data))


def scored(name, model, data, course):
    return Result(name, model.score(*data.validation), model.score(*data.test), course)


def nearest_neighbours(data, plots):
    """Choose k by five-fold cross-validation on 5,000 images, and test on 500."""
    print("\nk-nearest neighbours")
    train, test = data.train.take(slice(5000)), data.test.take(slice(500))
    ks = [1, 3, 5, 8, 10, 12, 15, 20, 50, 100]
    search = SearchCV(KNNClassifier(), {"n_neighbors": ks}, cv=KFold(5)).fit(*train)
    plot_folds(ks, search).savefig(plots / "knn-cross-validation.png")
    print(f"  cross-validation chooses {search.best_params_}")
    for k, course in {1: 137, 5: 139, 10: 141}.items():
        right = np.sum(KNNClassifier(k).fit(*train).predict(test.X) == test.y)
        print(f"  k = {k:2}: {right} of 500 right (the course: {course})")
    return Result("kNN, pixels", search.best_score_, search.score(*test), "28.2%")


def check_gradients(W, X, y):
    """Compare each worked-out gradient with finite differences."""
    print("\nGradient checks: the worst relative error, which should be under 1e-6")
    for name, (_, objective) in LOSSES.items():
        for reg in (0, 50):
            f = partial(objective, X=X, y=y, reg=reg)
            # The default step would move scores by up to 1e-3 on pixels, and some would cross a hinge.
            error = nn.grad_check_sparse(lambda W, f=f: f(W)[0], W, f(W)[1], h=3e-7, verbose=False)
            print(f"  {name}, reg = {reg}: {error:.0e}")

    random = np.random.default_rng(0)
    x, labels = random.normal(size=(5, 4)), random.integers(3, size=5)
    params = [random.normal(size=shape) for shape in [(4, 10), 10, (10, 3), 3]]

    def loss(_):
        return nn.softmax_loss(nn.network_forward(x, params)[0], labels)[0]

    scores, cache = nn.network_forward(x, params)
    gradients = nn.network_backward(nn.softmax_loss(scores, labels)[1], cache)
    for name, param, gradient in zip(["W1", "b1", "W2", "b2"], params, gradients, strict=True):
        error = nn.rel_error(nn.eval_numerical_gradient(loss, param), gradient)
        print(f"  two-layer net, {name}: {error:.0e}")


def time_vectorising(W, X, y):
    """Loops and matrix products give one answer, at different speeds."""
    print(f"\nNaive against vectorised, on {len(X)} images")
    race("squared distances", lambda version: version(X[:100], X), [distances_naive, distances_vectorized])
    for name, versions in LOSSES.items():
        race(f"{name} gradient", lambda version: version(W, X, y, 0)[1], versions)


def race(name, run, versions):
    slow, fast = (1000 * min(repeat(partial(run, version), number=1, repeat=3)) for version in versions)
    naive, vectorised = map(run, versions)
    difference = np.abs(naive - vectorised).max() / np.abs(naive).max()
    print(f"  {name}: {slow:.0f} ms against {fast:.1f} ms, with a relative difference of {difference:.0e}")


def distances_naive(A, B):
    return np.array([[np.sum((a - b) ** 2) for b in B] for a in A])


def distances_vectorized(A, B):
    return np.sum(A**2, axis=1)[:, None] - 2 * (A @ B.T) + np.sum(B**2, axis=1)


def tune(model, alphas, data):
    """Fit with each penalty, and keep the one that does best on the validation split."""
    fits = []
    for alpha in alphas:
        fitted = clone(model).set_params(alpha=alpha).fit(*data.train)
        fits.append((fitted.score(*data.validation), fitted))
        print(f"  alpha = {alpha:g}: {fits[-1][0]:.1%} on validation")
    return max(fits, key=lambda fit: fit[0])[1]


def linear_classifiers(data, plots):
    """Minibatch descent on pixels: with the notebook's first settings, then with a rate that falls to 0."""
    for (name, kind), course in zip(LINEAR.items(), ["about 39%", "above 35%"], strict=True):
        print(f"\n{name} by SGD, on pixels")
        # The notebook's penalty is reg·‖W‖², so its reg of 2.5e4 is an alpha of 5e4.
        first = kind(5e4, solver="sgd", learning_rate=1e-7, random_state=0).fit(*data.train)
        print(f"  the course's first settings: {first.score(*data.validation):.1%} on validation")
        plot_loss(first).savefig(plots / f"{name.lower()}-loss.png")
        model = tune(kind(solver="sgd", max_iter=4000, random_state=0), [1e4, 3e3, 1e3], data)
        plot_weights(model.coef_, model.classes_, columns=5).savefig(plots / f"{name.lower()}-weights.png")
        yield scored(f"{name}, pixels", model, data, course)


def two_layer_nets(data, plots):
    """First as the course trains it, by plain descent on the pixels themselves; then on our defaults."""
    print("\nTwo-layer nets, on pixels")
    net = NetClassifier(
        (100,),
        n_components=None,
        weight_scale=1e-4,
        solver="sgd",
        learning_rate=1e-3,
        learning_rate_decay=0.85,
        batch_size=200,
        max_iter=10,
        alpha=0.5,
        random_state=0,
    ).fit(*data.train, X_val=data.validation.X, y_val=data.validation.y)
    plot_epochs(net).savefig(plots / "net-curves.png")
    plot_weights(net.coefs_[0].T, [], columns=10).savefig(plots / "net-weights.png")
    yield scored("net by SGD, pixels", net, data, "above 48%")
    net = NetClassifier(random_state=0).fit(*data.train)
    yield scored("default net, pixels", net, data, "52% (staff)")


def image_features(data):
    """The same three classifiers, on histograms of oriented gradients and on colour."""
    for (name, kind), course in zip(LINEAR.items(), ["about 44%", "about 42%"], strict=True):
        print(f"\n{name} by SGD, on HOG")
        model = tune(kind(solver="sgd", random_state=0), [1e-2, 1e-3, 1e-4], data)
        yield scored(f"{name}, HOG", model, data, course)
    print("\nA two-layer net, on HOG")
    net = NetClassifier(random_state=0).fit(*data.train)
    yield scored("default net, HOG", net, data, "60% (staff)")


def plot_folds(ks, search):
    results = search.cv_results_
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="k", ylabel="accuracy", title="Cross-validation on k")
    for fold in range(search.n_splits_):
        axes.scatter(ks, results[f"split{fold}_test_score"], color="silver")
    axes.errorbar(ks, results["mean_test_score"], results["std_test_score"], capsize=3)
    axes.set_xticks(ks, ks)
    return figure


def plot_loss(model):
    figure = Figure(layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="the minibatch's objective")
    axes.plot(model.loss_curve_, linewidth=0.5)
    return figure


def plot_epochs(net):
    figure = Figure((9, 4), layout="constrained")
    epochs = np.arange(net.n_iter_) + 1
    figure.add_subplot(121, xlabel="epoch", ylabel="objective").plot(epochs, net.loss_curve_)
    axes = figure.add_subplot(122, xlabel="epoch", ylabel="accuracy")
    axes.plot(epochs, net.accuracy_curve_, label="training")
    axes.plot(epochs, net.validation_accuracy_curve_, label="validation")
    axes.legend()
    return figure


def plot_weights(rows, titles, columns):
    """Each row of weights as an image, stretched from black to white."""
    shape = len(rows) // columns, columns
    figure = Figure((8, 8 * shape[0] / columns + 0.5), layout="constrained")
    for axes, row in zip(figure.subplots(*shape).flat, rows, strict=True):
        axes.imshow(((row - row.min()) / np.ptp(row)).reshape(IMAGE_SHAPE))
        axes.set_axis_off()
    for axes, title in zip(figure.axes, titles, strict=False):
        axes.set_title(title)
    return figure


def read_cifar10(folder):
    dataset = pixelfit.read_dataset(folder)
    if getattr(dataset.train.inputs, "shape", None) != (50_000, *IMAGE_SHAPE) or dataset.test is None:
        raise pixelfit.InputError(f"{folder} is not CIFAR-10, which has 50,000 images and a test batch.")
    return dataset


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cifar", type=Path, help="the folder cifar-10-batches-bin or cifar-10-batches-py")
    parser.add_argument("-o", "--output", type=Path, default=Path("plots"), help="a folder for the plots")
    arguments = parser.parse_args()
    plots = arguments.output
    try:
        dataset = read_cifar10(arguments.cifar)
        plots.mkdir(parents=True, exist_ok=True)
    except (pixelfit.InputError, OSError) as error:
        parser.error(str(error))

    results = [nearest_neighbours(split(dataset), plots)]
    pixels = centred(split(dataset))

    X, labels = pixels.train.take(slice(500))
    X, y = nn.append_ones(X.astype(np.float64)), np.unique(labels, return_inverse=True)[1]
    W = 1e-4 * np.random.default_rng(0).normal(size=(X.shape[1], y.max() + 1))
    check_gradients(W, X, y)
    with pixelfit.use_threads(1):  # as the loops have
        time_vectorising(W, X, y)

    results += linear_classifiers(pixels, plots)
    results += two_layer_nets(pixels, plots)
    results += image_features(split(pixelfit.embed(dataset, features="hog")))

    print(f"\n{'':20} {'validation':>10} {'test':>6}   the course")
    for result in results:
        print(f"{result.model:20} {result.validation:10.1%} {result.test:6.1%}   {result.course}")
    print(f"\nThe plots are in {plots}")


if __name__ == "__main__":
    main()
