import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, softmax
from sklearn.datasets import load_digits, make_circles
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from pixelfit import InputError, NetClassifier, SearchCV, use_threads
from pixelfit.classifiers.net import examples

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:pixelfit")

DIGITS, LABELS = load_digits(return_X_y=True)
ORDER = np.random.default_rng(0).permutation(len(LABELS))
PIXELS = (DIGITS[ORDER] * 15).astype(np.uint8)
X, y, X_test, y_test = PIXELS[:1200], LABELS[ORDER][:1200], PIXELS[1200:], LABELS[ORDER][1200:]
# The columns are centred and nothing else, so the penalty is on `coefs_` as they are.
AS_GIVEN = {"n_components": None, "weight_scale": 0.1}


def net(hidden=(64,), **options):
    return NetClassifier(hidden, **{"random_state": 0} | options)


def scores(model, rows):
    out = rows @ model.coefs_[0].astype(np.float64) + model.intercepts_[0]
    for w, b in zip(model.coefs_[1:], model.intercepts_[1:], strict=True):
        out = np.maximum(out, 0) @ w + b
    return out


def assert_same_weights(one, other, atol=0.0):
    for a, b in zip(one.coefs_ + one.intercepts_, other.coefs_ + other.intercepts_, strict=True):
        assert_allclose(a, b, rtol=0, atol=atol)


@parametrize_with_checks(
    [net((16,), max_iter=20), SearchCV(net((16,), max_iter=20), {"loss": ["softmax", "svm"]}, cv=2)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "repeated rows fall into other minibatches"
    },
)
def test_scikit_learns_checks(estimator, check, run_check):
    run_check(estimator, check)


def test_the_defaults_learn_unscaled_images_with_named_classes():
    names = np.array(list("abcdefghij"))
    model = NetClassifier(random_state=0).fit(X.reshape(-1, 8, 8), names[y])
    assert model.score(X_test.reshape(-1, 8, 8), names[y_test]) > 0.97


@pytest.mark.parametrize("loss", ["softmax", "svm"])
@pytest.mark.parametrize("hidden", [(), 64, (64, 32), [48, 48, 48]], ids=str)
def test_either_loss_learns_at_any_depth_and_coefs_are_in_the_units_of_x(loss, hidden):
    model = net(hidden, loss=loss).fit(X, y)
    assert model.score(X_test, y_test) > 0.95
    assert [w.shape[1] for w in model.coefs_] == [*np.ravel(hidden), 10]
    assert_allclose(model.predict_proba(X_test), softmax(scores(model, X_test), axis=1), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("solver", "sgd"),
        ("solver", "momentum"),
        ("dropout", 0.5),
        ("n_components", None),
        ("n_components", 20),
    ],
)
def test_each_option_learns_with_nothing_else_tuned(name, value):
    assert net(**{name: value}).fit(X, y).score(X_test, y_test) > 0.95


def test_a_hidden_layer_draws_a_boundary_that_no_line_can():
    rings, inner = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    assert net().fit(rings[:300], inner[:300]).score(rings[300:], inner[300:]) > 0.98
    assert net(()).fit(rings[:300], inner[:300]).score(rings[300:], inner[300:]) < 0.7


@pytest.mark.parametrize("decay", [1, 0.8, "cosine"])
def test_the_courses_controls_take_the_steps_of_a_plain_loop(blobs, decay):
    rows, labels = blobs()
    controls = dict(AS_GIVEN, solver="sgd", batch_size=len(rows), alpha=0.05, learning_rate_decay=decay)
    rows = rows - rows.mean(axis=0)
    start = net((9,), learning_rate=1e-30, max_iter=1, **controls).fit(rows, labels)
    model = net((9,), learning_rate=0.3, max_iter=6, **controls).fit(rows, labels)

    (W1, W2), (b1, b2) = start.coefs_, start.intercepts_
    assert W1.std() == pytest.approx(0.1, rel=0.2)
    for epoch in range(6):
        rate = 0.3 * ((1 + np.cos(np.pi * epoch / 6)) / 2 if decay == "cosine" else decay**epoch)
        hidden = np.maximum(rows @ W1 + b1, 0)
        log_p, targets = log_softmax(hidden @ W2 + b2, axis=1), np.eye(3)[labels]
        d2 = (np.exp(log_p) - targets) / len(rows)
        d1 = d2 @ W2.T * (hidden > 0)
        W1, b1 = W1 - rate * (rows.T @ d1 + 0.05 * W1), b1 - rate * d1.sum(axis=0)
        W2, b2 = W2 - rate * (hidden.T @ d2 + 0.05 * W2), b2 - rate * d2.sum(axis=0)
        objective = -np.sum(targets * log_p) / len(rows) + 0.025 * (np.sum(W1**2) + np.sum(W2**2))
        assert model.loss_curve_[epoch] == pytest.approx(objective, rel=1e-5)
        assert model.accuracy_curve_[epoch] == pytest.approx(np.mean(log_p.argmax(axis=1) == labels))
    for ours, expected in zip(model.coefs_ + model.intercepts_, [W1, W2, b1, b2], strict=True):
        assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 4.0, 2: 0.3}], ids=str)
def test_without_hidden_layers_it_finds_the_optimum_of_the_weighted_objective(blobs, class_weight):
    rows, labels = blobs((90, 40, 20), width=4, apart=1.0)
    weights = np.random.default_rng(0).integers(0, 5, len(rows)).astype(float)
    model = net((), alpha=0.05, class_weight=class_weight, batch_size=len(rows), max_iter=300, **AS_GIVEN)
    model.set_params(solver="momentum").fit(rows, labels, weights)

    if class_weight == "balanced":
        weights /= np.bincount(labels, weights)[labels]
    elif class_weight:
        weights *= [class_weight.get(label, 1) for label in labels]
    peer = LogisticRegression(C=1 / (0.05 * weights.sum()), tol=1e-8).fit(rows, labels, weights)
    assert_allclose(model.predict_proba(rows), peer.predict_proba(rows), atol=1e-3)


def test_rows_without_weight_have_no_say_and_a_class_of_them_is_never_predicted():
    kept = y != 3
    weighted, without = net(max_iter=3).fit(X, y, 7.0 * kept), net(max_iter=3).fit(X[kept], y[kept])
    expected = np.insert(without.predict_proba(X_test), 3, 0, axis=1)
    assert_allclose(weighted.predict_proba(X_test), expected, atol=1e-5)


def test_validation_rows_are_scored_each_epoch_and_change_nothing():
    watched = net(max_iter=4).fit(X, y, X_val=X_test, y_val=y_test)
    assert_same_weights(watched, net(max_iter=4).fit(X, y))
    curves = watched.loss_curve_, watched.accuracy_curve_, watched.validation_accuracy_curve_
    assert [*map(len, curves), watched.n_iter_] == [4] * 4
    assert watched.validation_accuracy_curve_[-1] == watched.score(X_test, y_test)


@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (1e-12, 0), (1e12, 0), (1, 1e9)])
def test_the_units_of_x_do_not_matter(scale, offset):
    expected = net().fit(X, y).predict(X_test)
    rows, new = (pixels.astype(float) * scale + offset for pixels in (X, X_test))
    assert_array_equal(net().fit(rows, y).predict(new), expected)


def test_float16_in_the_hundreds_equals_its_float32_copy(blobs):
    rows, labels = blobs()
    half = (100 * rows).astype(np.float16)
    assert_same_weights(net().fit(half, labels), net().fit(half.astype(np.float32), labels))


def test_a_constant_column_is_ignored_even_when_it_changes_later(blobs):
    rows, labels = blobs()
    model = net().fit(np.c_[rows, np.full(len(rows), 0.1)], labels)
    assert model.score(np.c_[rows, np.full(len(rows), 1e6)], labels) > 0.98


def test_with_every_column_constant_it_predicts_the_commonest_class():
    assert set(net().fit(np.ones((30, 4)), [0] * 10 + [1] * 20).predict(np.eye(4))) == {1}


def test_more_columns_than_rows():
    random = np.random.default_rng(0)
    labels = np.arange(140) % 4
    rows = random.normal(size=(140, 2000)) + 0.5 * random.normal(size=(4, 2000))[labels]
    assert net().fit(rows[:40], labels[:40]).score(rows[40:], labels[40:]) > 0.98


@pytest.mark.parametrize("batch_size", [64, 256, 600])
def test_the_number_of_threads_changes_nothing(batch_size):
    models = [net((512, 512), dropout=0.2, batch_size=batch_size, max_iter=1) for _ in range(2)]
    for threads, model in enumerate(models, start=1):
        with use_threads(threads):
            model.fit(X, y)
    assert_same_weights(*models)
    assert models[0].loss_curve_ == models[1].loss_curve_


def test_a_seed_repeats_a_fit_and_another_does_not():
    seeds = 1, np.int64(1), np.random.RandomState(5), np.random.RandomState(5), None, None
    curves = [tuple(net(max_iter=1, random_state=seed).fit(X, y).loss_curve_) for seed in seeds]
    assert (curves[0], curves[2]) == (curves[1], curves[3])
    assert len(set(curves)) == 4


@pytest.mark.parametrize(("solver", "loss"), [("adam", "softmax"), ("momentum", "svm"), ("sgd", "softmax")])
def test_torch_takes_the_steps_that_numpy_does(solver, loss):
    pytest.importorskip("torch")
    options = {"solver": solver, "loss": loss, "dropout": 0.2, "class_weight": "balanced", "max_iter": 2}
    ours, torchs = (net(device=d, **options).fit(X[:200], y[:200]) for d in ("cpu", "torch:cpu"))
    assert_allclose(torchs.loss_curve_, ours.loss_curve_, rtol=1e-4)
    assert_allclose(torchs.predict_proba(X_test), ours.predict_proba(X_test), atol=1e-3)


@pytest.mark.parametrize("n_components", [8, None])
def test_a_mapped_file_is_never_copied_whole(tmp_path, monkeypatch, n_components):
    monkeypatch.setattr(examples, "HELD_VALUES", 1 << 20)  # as if the file were 64 times as long
    labels = np.arange(60_000) % 3
    rows = np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float32, (len(labels), 400))
    np.random.default_rng(0).random(dtype=np.float32, out=rows)
    rows[:, :40] += labels[:, None]
    rows.flush()
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    model = net((8,), n_components=n_components, max_iter=1)
    model.fit(rows[:50], labels[:50])  # so that compiling is not counted
    with use_threads(2):
        tracemalloc.start()
        try:
            accuracy = model.fit(rows, labels).score(rows, labels)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < rows.nbytes / 3
    assert accuracy > 0.95


@pytest.mark.parametrize("solver", ["sgd", "momentum", "adam"])
def test_divergence_is_an_error_that_names_the_rate(solver):
    with pytest.raises(InputError, match=r"diverged.*learning_rate, which is 1e\+06"):
        net(solver=solver, learning_rate=1e6).fit(X, y)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (8, 0)),
        ("hidden_layer_sizes", 2.5),
        ("loss", "hinge"),
        ("solver", "lbfgs"),
        ("alpha", -1),
        ("alpha", np.nan),
        ("alpha", np.array([0.1, 1.0])),
        ("dropout", 1),
        ("n_components", 0.95),
        ("learning_rate", 0),
        ("learning_rate", "constant"),
        ("learning_rate_decay", 1.5),
        ("batch_size", None),
        ("max_iter", 0),
        ("weight_scale", 0),
        ("class_weight", "equal"),
        ("random_state", -1),
        ("device", "gpu"),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=f"^{name} is"):
        net().set_params(**{name: value}).fit(X, y)


def test_bad_data_is_named():
    spoiled = X.astype(np.float32)
    spoiled[[17, 40], 5] = np.nan
    with pytest.raises(InputError, match="Row 17"):
        net().fit(spoiled, y)
    with pytest.raises(InputError, match="Give both"):
        net().fit(X, y, X_val=X_test)
    with pytest.raises(InputError, match="y_val has 5 labels"):
        net().fit(X, y, X_val=X_test, y_val=y_test[:5])
    with pytest.raises(InputError, match="weight of zero"):
        net(class_weight={0: 0}).fit(X, y, sample_weight=y == 0)
