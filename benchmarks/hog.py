"""From CIFAR-10 arrays to histograms of oriented gradients."""

import numpy as np
from inputs import cifar
from timing import Row

HOG_IMAGES = 10_000


def cifar_images():
    return cifar()[0][:HOG_IMAGES].reshape(-1, 32, 32, 3)


def our_hog():
    from pixelfit.features.hog import hog

    images = cifar_images()
    hog(images[:1])
    return lambda: hog(images)


def scikit_image_hog():
    from skimage.feature import hog

    images = cifar_images()
    return lambda: np.array([hog(image, 9, (8, 8), (2, 2), channel_axis=-1) for image in images])


def judge_hog(answers):
    histograms = answers.get("scikit-image")
    if histograms is None:
        return dict.fromkeys(answers, (False, "no histograms to compare with"))
    # Of two channels with equally long gradients we take the first; its hypot may round the other up.
    same = {
        name: np.mean(np.abs(found[:, : histograms.shape[1]] - histograms).max(axis=1) < 1e-5)
        for name, found in answers.items()
    }
    return {
        name: (bool(share >= 0.999), f"{share:.2%} of images within 1e-5") for name, share in same.items()
    }


ROWS = [
    Row(
        "hog",
        f"HOG of {HOG_IMAGES:,} CIFAR-10 images",
        {"pixelfit": our_hog, "scikit-image": scikit_image_hog},
        judge_hog,
    )
]
