import numpy as np
import pytest

from pixelfit.data.items import Images, Items
from pixelfit.features import FeatureOptions, choose_extractors, extract


@pytest.fixture(scope="session")
def embedded():
    """Makes the items and the feature table of some pictures."""

    def embed(pictures, labels=None, names=None, **options):
        names = names or [str(row) for row in range(len(pictures))]
        items = Items(names, Images(pictures), None if labels is None else np.asarray(labels))
        extractors = choose_extractors(items, FeatureOptions(**{"features": "pixels"} | options))
        return extract(items, extractors, cache=False)

    return embed
