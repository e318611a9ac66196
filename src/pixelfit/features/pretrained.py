"""The backbones that `--features` knows by name. Another size of DINOv2 is one more row."""

from dataclasses import dataclass

from pixelfit.features.hub import Published


@dataclass(frozen=True)
class Shape:
    """What a DINOv2's `config.json` says of its network."""

    width: int  # values in a token
    heads: int
    layers: int = 12
    patch: int = 14  # pixels a side
    epsilon: float = 1e-6


@dataclass(frozen=True)
class Pretrained:
    """A row of the table."""

    weights: Published
    shape: Shape


DEFAULT_BACKBONE = "dinov2-small"
BACKBONES = {
    "dinov2-small": Pretrained(
        Published(
            "facebook/dinov2-small",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
            sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            size=88_249_960,
        ),
        Shape(width=384, heads=6),
    ),
    "dinov2-base": Pretrained(
        Published(
            "facebook/dinov2-base",
            revision="f9e44c814b77203eaa57a6bdbbd535f21ede1415",
            sha256="d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
            size=346_345_912,
        ),
        Shape(width=768, heads=12),
    ),
}


def name_of_weights(sha256: str) -> str | None:
    """The name of the backbone whose weights have this hash, if it is in the table."""
    return next((name for name, row in BACKBONES.items() if row.weights.sha256 == sha256), None)
