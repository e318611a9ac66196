"""From JPEG files to DINOv2 features, and from CIFAR-10 arrays to HOG."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from inputs import cifar, real_data
from PIL import Image
from timing import Row

from pixelfit.data.items import Images, Items
from pixelfit.features import FeatureOptions, choose_extractors, extract
from pixelfit.features.pretrained import BACKBONES

WEIGHTS = BACKBONES["dinov2-small"].weights
PHOTOS = 128
HOG_IMAGES = 10_000
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DOCUMENTED = "transformers"
TUNED = "torch bfloat16"


def photos():
    return sorted(real_data().glob("beans/test/*/*"))[:PHOTOS]


def our_dinov2():
    """As `train` runs it, with four blocks and tokens. The peers give only the first columns of that."""
    paths = photos()
    items = Items([str(path) for path in paths], Images(paths))
    (extractor,) = choose_extractors(items, FeatureOptions("dinov2-small"))

    def work(items=items):
        _, table = extract(items, [extractor], tokens=True, cache=False)
        return table.block.rows[:, : extractor.first_columns]

    work(items.take(np.arange(4)))
    return work


def network():
    from transformers import AutoModel

    return AutoModel.from_pretrained(WEIGHTS.repository, revision=WEIGHTS.revision)


def pooled(tokens):
    tokens = tokens.float().numpy()
    return np.hstack([tokens[:, 0], tokens[:, 1:].mean(axis=1)])


def documented_transformers():
    """One image a call, as its documentation shows, but on the whole frame so that the answers compare."""
    import torch
    from transformers import BitImageProcessorPil

    model, paths = network(), photos()
    processor = BitImageProcessorPil.from_pretrained(
        WEIGHTS.repository,
        revision=WEIGHTS.revision,
        size={"height": 224, "width": 224},
        do_center_crop=False,
    )

    def embed(path):
        with torch.no_grad():
            return pooled(model(**processor(images=Image.open(path), return_tensors="pt")).last_hidden_state)

    embed(paths[0])
    return lambda: np.vstack([embed(path) for path in paths])


def tuned_torch():
    """bfloat16 in inference mode, with the batch and the split of the cores that a trial finds quickest."""
    import torch

    model, paths, cores = network().bfloat16(), photos(), torch.get_num_threads()
    mean, deviation = (255 * torch.tensor(values)[:, None, None] for values in (MEAN, DEVIATION))

    def embed(batch):
        frames = np.stack([Image.open(path).resize((224, 224), Image.BICUBIC) for path in batch])
        with torch.inference_mode():
            x = (torch.from_numpy(frames).permute(0, 3, 1, 2) - mean) / deviation
            return pooled(model(x.bfloat16()).last_hidden_state)

    def run(paths, size, streams):
        torch.set_num_threads(cores // streams)
        with ThreadPoolExecutor(streams) as pool:
            return np.vstack(list(pool.map(embed, (paths[i : i + size] for i in range(0, len(paths), size)))))

    def seconds(setting):
        run(paths[: setting[0]], *setting)
        start = time.perf_counter()
        run(paths[:32], *setting)
        return time.perf_counter() - start

    best = min([(8, 1), (16, 1), (32, 1), (1, cores), (4, cores), (8, cores)], key=seconds)
    return lambda: run(paths, *best)


def judge_dinov2(answers):
    exact = answers.get(DOCUMENTED)
    if exact is None:
        return dict.fromkeys(answers, (False, "no float32 features to compare with"))
    verdicts = {}
    for name, found in answers.items():
        cosine = np.mean(
            (found * exact).sum(1) / np.linalg.norm(found, axis=1) / np.linalg.norm(exact, axis=1)
        )
        verdicts[name] = (bool(cosine >= 0.99), f"mean cosine {cosine:.4f} with float32")
    return verdicts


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
        "dinov2",
        f"DINOv2-S at 224 pixels, from {PHOTOS} JPEG files",
        2,
        {"pixelfit": our_dinov2, DOCUMENTED: documented_transformers, TUNED: tuned_torch},
        judge_dinov2,
        {DOCUMENTED: 4},
    ),
    Row(
        "hog",
        f"HOG of {HOG_IMAGES:,} CIFAR-10 images",
        20,
        {"pixelfit": our_hog, "scikit-image": scikit_image_hog},
        judge_hog,
    ),
]
