"""From images to vectors: pixels, gradient histograms and frozen backbones, behind one cache."""

from pixelfit.features.cache import cache_usage, clear_cache
from pixelfit.features.choice import FeatureOptions, choose_extractor, choose_extractors
from pixelfit.features.extraction import extract
from pixelfit.features.extractor import Extractor
from pixelfit.features.restore import restore_extractor

__all__ = [
    "Extractor",
    "FeatureOptions",
    "cache_usage",
    "choose_extractor",
    "choose_extractors",
    "clear_cache",
    "extract",
    "restore_extractor",
]
