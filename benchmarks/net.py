"""The two-layer net on CIFAR-10's pixels: the time to 55% on held-out images, and the time of one epoch."""

import warnings
from functools import cache, partial
from math import ceil

import numpy as np
from inputs import cifar
from timing import Row

TRAINING_ROWS = 40_000  # the other 10,000 training images are held out
TARGET = 0.55
BATCH = 256
HIDDEN = 512
RATE = 1e-3
# The quickest recipe found for a peer to reach the target: Adam with decoupled decay and a one-cycle rate.
PEER_EPOCHS, PEER_RATE, PEER_DECAY, WARM_UP = 8, 1.5e-3, 0.3, 0.1


def pixels():
    X, y = cifar()
    return X[:TRAINING_ROWS], y[:TRAINING_ROWS], X[TRAINING_ROWS:], y[TRAINING_ROWS:]


def standardised(X, held_out):
    """Both as float32, by the mean and deviation of a tenth of `X`."""
    mean, deviation = X[::10].mean(axis=0, dtype=np.float32), X[::10].std(axis=0, dtype=np.float32)
    parts = X.astype(np.float32), held_out.astype(np.float32)
    for part in parts:
        part -= mean
        part /= deviation
    return parts


# Each of these trains on X and y, and returns the function that predicts.


def with_pixelfit(X, y, epochs, **settings):
    from pixelfit import NetClassifier

    return (
        NetClassifier((HIDDEN,), batch_size=BATCH, max_iter=epochs, random_state=0, **settings)
        .fit(X, y)
        .predict
    )


def with_torch(X, y, epochs, rate=RATE, decay=0.0, bfloat16=False):
    import torch

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    net = torch.nn.Sequential(
        torch.nn.Linear(X.shape[1], HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, 10)
    )
    optimizer = torch.optim.AdamW(net.parameters(), rate, weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, rate, epochs * ceil(len(X) / BATCH), pct_start=WARM_UP, cycle_momentum=False
    )
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).split(BATCH):
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                loss = torch.nn.functional.cross_entropy(net(X.index_select(0, batch)), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return lambda rows: net(torch.from_numpy(rows)).argmax(1).numpy()


def with_jax(X, y, epochs, rate=RATE, decay=0.0):
    import jax

    steps = len(X) // BATCH
    random = np.random.default_rng(0)
    optimizer, step = _jax_step(rate, decay, epochs * steps)
    params = []
    for shape in (X.shape[1], HIDDEN), (HIDDEN, 10):
        w = random.standard_normal(shape, np.float32) * (3 * shape[0]) ** -0.5
        params += [jax.numpy.asarray(w), jax.numpy.zeros(shape[1])]
    state = optimizer.init(params)
    for _ in range(epochs):
        for batch in random.permutation(len(X))[: steps * BATCH].reshape(steps, BATCH):
            params, state = step(params, state, X[batch], y[batch])
    jax.block_until_ready(params)
    return lambda rows: np.asarray(_jax_scores(params, rows).argmax(1))


def _jax_scores(params, x):
    import jax

    return jax.nn.relu(x @ params[0] + params[1]) @ params[2] + params[3]


@cache
def _jax_step(rate, decay, steps):
    """Compiled once, so that repeats are warm."""
    import jax
    import optax

    optimizer = optax.adamw(optax.cosine_onecycle_schedule(steps, rate, WARM_UP), weight_decay=decay)

    def loss(params, x, y):
        return optax.softmax_cross_entropy_with_integer_labels(_jax_scores(params, x), y).mean()

    @partial(jax.jit, donate_argnums=(0, 1))
    def step(params, state, x, y):
        updates, state = optimizer.update(jax.grad(loss)(params, x, y), state, params)
        return optax.apply_updates(params, updates), state

    return optimizer, step


def with_mlp(X, y, epochs, rate=RATE, alpha=1e-4):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore", ConvergenceWarning)
    net = MLPClassifier(
        (HIDDEN,), batch_size=BATCH, max_iter=epochs, learning_rate_init=rate, alpha=alpha, random_state=0
    )
    return net.fit(X, y).predict


def to_target(train, epochs, standardise=True, **settings):
    """From uint8 pixels to a trained net."""
    X, y, held_out, truth = pixels()
    train(standardised(X[:4096], X[:1])[0], y[:4096], 1, **settings)

    def work():
        rows, queries = standardised(X, held_out) if standardise else (X, held_out)
        return partial(accuracy, train(rows, y, epochs, **settings), queries, truth)

    return work


def one_epoch(train, **settings):
    """Standardised float32 pixels are given. A thousand held-out images show that the net has learned."""
    X, y, held_out, truth = pixels()
    X, held_out = standardised(X, held_out[:1000])
    train(X[:4096], y[:4096], 1, **settings)
    return lambda: partial(accuracy, train(X, y, 1, **settings), held_out, truth[:1000])


def accuracy(predict, rows, truth):
    return float(np.mean(predict(rows) == truth))


def reaches(target, accuracies):
    return {name: (share >= target, f"{share:.1%}") for name, share in accuracies.items()}


RECIPE = {"epochs": PEER_EPOCHS, "rate": PEER_RATE, "decay": PEER_DECAY}
OUR_RECIPE = {"epochs": 2, "n_components": 160, "learning_rate": 0.014, "alpha": 1e-4}
ROWS = [
    Row(
        "net",
        "net, CIFAR pixels, time to 55% on held-out images",
        10,
        {
            "pixelfit": partial(to_target, with_pixelfit, standardise=False, **OUR_RECIPE),
            "torch": partial(to_target, with_torch, **RECIPE),
            "torch, bfloat16": partial(to_target, with_torch, **RECIPE, bfloat16=True),
            "JAX": partial(to_target, with_jax, **RECIPE),
            "MLPClassifier": partial(to_target, with_mlp, 20, rate=1e-4, alpha=0.3),
        },
        partial(reaches, TARGET),
    ),
    Row(
        "net-epoch",
        "net, one epoch of 40,000 × 3,072 → 512 → 10 with Adam, in batches of 256",
        1,
        {
            "pixelfit": partial(one_epoch, with_pixelfit, n_components=None, learning_rate=RATE),
            "torch": partial(one_epoch, with_torch),
            "torch, bfloat16": partial(one_epoch, with_torch, bfloat16=True),
            "JAX": partial(one_epoch, with_jax),
            "MLPClassifier": partial(one_epoch, with_mlp),
        },
        partial(reaches, 0.35),
    ),
]
