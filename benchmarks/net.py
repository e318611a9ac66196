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
SEEDS = range(5)
# Every contender trains on the same principal components, with Adam and a cosine schedule. Three epochs bring
# the mean over the seeds to about 56%. After two, it is on either side of the target.
COMPONENTS = 160
RECIPE = {"epochs": 3, "rate": 0.008, "alpha": 1e-4}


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


def principal_components(X, y):
    """The map from pixels to the coordinates that pixelfit's net trains in, by pixelfit's own quick code."""
    from pixelfit.classifiers.net.projection import fit_projection
    from pixelfit.classifiers.task import Task
    from pixelfit.targets import OneClass

    projection = fit_projection(Task(X, OneClass(y, 10)), np.arange(len(X)), COMPONENTS, scaled=True)
    return lambda rows: projection.of_rows(rows, np.arange(len(rows)))


# Each of these trains on X and y, and returns the function that predicts.


def with_pixelfit(X, y, epochs, rate=RATE, alpha="auto", seed=0, components=None):
    from pixelfit import NetClassifier

    net = NetClassifier(
        (HIDDEN,),
        alpha=alpha,
        n_components=components,
        learning_rate=rate,
        batch_size=BATCH,
        max_iter=epochs,
        random_state=seed,
    )
    return net.fit(X, y).predict


def with_torch(X, y, epochs, rate=RATE, alpha=0.0, seed=0, bfloat16=False):
    import torch

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    net = torch.nn.Sequential(
        torch.nn.Linear(X.shape[1], HIDDEN), torch.nn.ReLU(), torch.nn.Linear(HIDDEN, 10)
    )
    optimizer = torch.optim.Adam(net.parameters(), rate, weight_decay=alpha, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * ceil(len(X) / BATCH))
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).split(BATCH):
            with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
                loss = torch.nn.functional.cross_entropy(net(X.index_select(0, batch)), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    return lambda rows: net(torch.from_numpy(rows)).argmax(1).numpy()


def with_jax(X, y, epochs, rate=RATE, alpha=0.0, seed=0):
    import jax

    steps = len(X) // BATCH
    random = np.random.default_rng(seed)
    optimizer, step = _jax_step(rate, alpha, epochs * steps)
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
def _jax_step(rate, alpha, steps):
    """Compiled once, so that repeats are warm."""
    import jax
    import optax

    adam = optax.adam(optax.cosine_decay_schedule(rate, steps))
    optimizer = optax.chain(optax.add_decayed_weights(alpha), adam)

    def loss(params, x, y):
        return optax.softmax_cross_entropy_with_integer_labels(_jax_scores(params, x), y).mean()

    @partial(jax.jit, donate_argnums=(0, 1))
    def step(params, state, x, y):
        updates, state = optimizer.update(jax.grad(loss)(params, x, y), state, params)
        return optax.apply_updates(params, updates), state

    return optimizer, step


def with_mlp(X, y, epochs):
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    warnings.simplefilter("ignore", ConvergenceWarning)
    net = MLPClassifier((HIDDEN,), batch_size=BATCH, max_iter=epochs, learning_rate_init=RATE, random_state=0)
    return net.fit(X, y).predict


def on_components(train, X, y, **settings):
    project = principal_components(X, y)
    predict = train(project(X), y, **settings)
    return lambda rows: predict(project(rows))


def to_target(train, **settings):
    """From uint8 pixels to a trained net, once for each seed. The answer is their accuracies."""
    X, y, held_out, truth = pixels()
    train = partial(train, X, y, **RECIPE | settings)
    train()

    def work():
        nets = [train(seed=seed) for seed in SEEDS]
        return lambda: [accuracy(predict, held_out, truth) for predict in nets]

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


def mean_reaches_target(answers):
    return {
        name: (
            bool(np.mean(shares) >= TARGET),
            f"{np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})",
        )
        for name, shares in answers.items()
    }


ROWS = [
    Row(
        "net",
        f"net, CIFAR pixels, {len(SEEDS)} seeds to a mean of {TARGET:.0%} on held-out images",
        {
            "pixelfit": partial(to_target, with_pixelfit, components=COMPONENTS),
            "torch, bfloat16": partial(to_target, partial(on_components, with_torch), bfloat16=True),
            "torch": partial(to_target, partial(on_components, with_torch)),
            "JAX": partial(to_target, partial(on_components, with_jax)),
        },
        mean_reaches_target,
        repeats=2,
    ),
    Row(
        "net-epoch",
        "net, one epoch of 40,000 × 3,072 → 512 → 10 with Adam, in batches of 256",
        {
            "pixelfit": partial(one_epoch, with_pixelfit),
            "torch": partial(one_epoch, with_torch),
            "torch, bfloat16": partial(one_epoch, with_torch, bfloat16=True),
            "JAX": partial(one_epoch, with_jax),
            "MLPClassifier": partial(one_epoch, with_mlp),
        },
        partial(reaches, 0.35),
    ),
]
