import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pixelfit.optim.descent import OPTIMIZERS

random = np.random.default_rng(0)
START, GRADIENTS = random.normal(size=(4, 6)), random.normal(size=(25, 4, 6))
RATES, ALPHA = np.linspace(0.1, 0.01, len(GRADIENTS)).tolist(), 0.3
every_optimizer = pytest.mark.parametrize("name", OPTIMIZERS)


def descend(name, w, gradients, rates=RATES, alpha=ALPHA):
    state = OPTIMIZERS[name].init(w)
    for dw, rate in zip(gradients, rates, strict=True):
        state = OPTIMIZERS[name].update(w, dw, state, rate, alpha)
    return state


def textbook(name):
    """The updates of the course's notes, and Algorithm 1 of Kingma and Ba."""
    w, velocity, m, v = START, 0, 0, 0
    for t, (dw, rate) in enumerate(zip(GRADIENTS, RATES, strict=True), start=1):
        g = dw + ALPHA * w
        velocity, m, v = 0.9 * velocity - rate * g, 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        adam = -rate * (m / (1 - 0.9**t)) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        w = w + {"sgd": -rate * g, "momentum": velocity, "adam": adam}[name]
    return w


@every_optimizer
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arrays_follow_the_textbook_in_place_and_in_their_dtype(name, order, dtype):
    w, gradients = START.astype(dtype, order), GRADIENTS.astype(dtype)
    state = descend(name, w, gradients)
    assert_allclose(w, textbook(name), atol=1e-5)
    assert_array_equal(gradients, GRADIENTS.astype(dtype))
    assert state.steps == len(GRADIENTS)
    assert all(average.dtype == dtype for average in state.averages)


@every_optimizer
@pytest.mark.parametrize("part", [np.s_[1:3], np.s_[:, ::2]], ids=["rows", "strided"])
def test_a_view_updates_its_own_part_and_no_other(name, part):
    w, expected = START.copy(), START.copy()
    expected[part] = textbook(name)[part]
    descend(name, w[part], [dw[part] for dw in GRADIENTS])
    assert_allclose(w, expected, atol=1e-5)


@every_optimizer
def test_tensors_follow_torchs_own_optimisers(name):
    torch = pytest.importorskip("torch")
    ours, theirs, gradients = torch.tensor(START), torch.tensor(START), torch.tensor(GRADIENTS)
    kind = torch.optim.Adam if name == "adam" else torch.optim.SGD
    optimizer = kind([theirs], lr=0.05, weight_decay=ALPHA, **{"momentum": 0.9} if name == "momentum" else {})
    for dw in gradients:
        theirs.grad = dw.clone()
        optimizer.step()
    descend(name, ours, gradients, [0.05] * len(gradients))
    assert_allclose(ours, theirs, atol=1e-5)


@pytest.mark.parametrize("name", ["momentum", "adam"])
def test_a_dead_units_averages_never_become_subnormal(name):
    gradients = np.zeros((1200, 3), np.float32)
    gradients[0] = 1, -1, 0
    w = np.zeros(3, np.float32)
    state = descend(name, w, gradients, [0.01] * len(gradients), alpha=0.0)
    assert np.abs(state.averages).min() >= np.finfo(np.float32).tiny
    assert abs(w[2]) < 1e-7  # and what prevents it moves no weight
