"""Which of a source's named splits train, and which are held out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from pixelfit.data.items import Dataset, Items
from pixelfit.data.joining import concatenate, matched, spelled_alike, subset

ROLES = ("train", "val", "test")
_SPLIT = re.compile(
    r"(?:seg_)?(?:(?P<train>train(?:ing|[_ +-]?val)?)|(?P<test>test(?:ing)?|t10k|h[eo]ld[_ -]?out)"
    r"|(?P<val>val|valid|validation|validate|dev|eval|evaluation))"
    r"(?:[_ -]?(?:set|data|dataset|split|images|imgs))?",
    re.IGNORECASE,
)


@lru_cache(maxsize=256)
def role_of(name: str) -> str | None:
    """What the name of a split means: "train", "val" or "test". None for any other name."""
    match = _SPLIT.fullmatch(name)
    return match.lastgroup if match else None


def role_in_name(name: str) -> str | None:
    """The role of the first word of `name` that has one, as in x_test or train-00000-of-00002."""
    return next(filter(None, map(role_of, re.split(r"[_\-./ ]", name))), None)


def assemble(parts: Mapping[str, Items]) -> Dataset:
    """The parts, by role, as a data set. Validation is held out only where there is no test part."""
    *pool, last = (parts[role] for role in ROLES if role in parts)
    if not pool:
        return Dataset(last)
    *pool, last = matched(spelled_alike([*pool, last]), unlisted=0)
    return Dataset(concatenate(pool), last)


def split_rows(part: Items, roles: Sequence[str] | None) -> Dataset:
    """`part` divided by the role of each of its rows."""
    present = sorted(set(roles or ()), key=ROLES.index)
    if len(present) < 2:
        return Dataset(part)
    held_out = np.array([role == present[-1] for role in roles or ()])
    return Dataset(subset(part, ~held_out), replace(subset(part, held_out), skipped=()))
