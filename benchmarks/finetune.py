"""From the beans' JPEG files to a model: `train` on its defaults, beside fine-tuning a ResNet-18 in torch."""

import os
import tempfile
from functools import partial
from math import ceil

import numpy as np
from backbone import DEVIATION, MEAN, frames
from inputs import real_data
from timing import Row

RESNET = {"repo_id": "timm/resnet18.a1_in1k", "revision": "491b427b45c94c7fb0e78b5474cc919aff584bbf"}
# A usual recipe for a small set: AdamW on one cycle, with flips. No test photo had a say in it.
EPOCHS, BATCH, RATE, DECAY, WARM_UP = 5, 32, 2e-3, 0.05, 0.2


def beans(part):
    """The paths of "train" or "test", and their classes as numbers."""
    paths = sorted(real_data().glob(f"beans/{part}/*/*"))
    return paths, np.unique([path.parent.name for path in paths], return_inverse=True)[1]


def accuracy_on_test(predict):
    paths, y = beans("test")
    return float(np.mean(predict(paths) == y))


def with_pixelfit():
    import pixelfit

    cache = tempfile.TemporaryDirectory()
    os.environ["PIXELFIT_CACHE"] = cache.name
    others = sorted(real_data().glob("grocery/train/**/*.jpg"))[:60]
    pixelfit.train((others, np.arange(len(others)) % 3), progress=False)  # compiles, on other photos

    def work():
        model = pixelfit.train(beans("train"), progress=False).model

        def answer():
            with cache:
                return accuracy_on_test(model.predict)

        return answer

    return work


def resnet18(classes):
    """ImageNet's ResNet-18 with a new last layer. Its modules are named as the published weights are."""
    from collections import OrderedDict

    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file
    from torch import nn

    def convolution(inputs, outputs, side, stride=1):
        return nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)

    class Residual(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            stride = outputs // inputs  # a block that doubles the channels halves the sides
            self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride)
            self.conv2, self.bn2 = convolution(outputs, outputs, 3)
            self.downsample = nn.Sequential(*(convolution(inputs, outputs, 1, stride) if stride > 1 else ()))

        def forward(self, x):
            return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_())) + self.downsample(x)).relu_()

    layers = OrderedDict(zip(("conv1", "bn1"), convolution(3, 64, 7, 2), strict=True))
    layers |= {"pool": nn.MaxPool2d(3, 2, 1), "relu": nn.ReLU(inplace=True)}
    for stage, (inputs, outputs) in enumerate([(64, 64), (64, 128), (128, 256), (256, 512)], 1):
        layers[f"layer{stage}"] = nn.Sequential(Residual(inputs, outputs), Residual(outputs, outputs))
    body, weights = nn.Sequential(layers), load_file(hf_hub_download(filename="model.safetensors", **RESNET))
    body.load_state_dict({name: values for name, values in weights.items() if not name.startswith("fc.")})
    return nn.Sequential(body, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes))


def fine_tune(paths, y, epochs):
    """In bfloat16, with channels last, on images decoded once. Returns the function that predicts."""
    import torch

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    net = resnet18(3).to(memory_format=torch.channels_last)
    mean, deviation = 255 * torch.tensor(MEAN), 255 * torch.tensor(DEVIATION)

    def scores(images):
        with torch.autocast("cpu", torch.bfloat16):
            return net(((images - mean) / deviation).permute(0, 3, 1, 2))

    def flipped(images):
        for axis in (1, 2):
            chosen = torch.rand(len(images)) < 0.5
            images[chosen] = images[chosen].flip(axis)
        return images

    X, y, batches = torch.from_numpy(frames(paths)), torch.from_numpy(y), ceil(len(y) / BATCH)
    optimizer = torch.optim.AdamW(net.parameters(), RATE, weight_decay=DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, epochs * batches, pct_start=WARM_UP)
    for _ in range(epochs):
        for batch in torch.randperm(len(X)).tensor_split(batches):
            loss = torch.nn.functional.cross_entropy(scores(flipped(X[batch])), y[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    net.eval()

    @torch.inference_mode()
    def predict(paths):
        return (
            torch.cat([scores(part) for part in torch.from_numpy(frames(paths)).split(BATCH)])
            .argmax(1)
            .numpy()
        )

    return predict


def with_torch():
    paths, y = beans("train")
    fine_tune(paths[:BATCH], y[:BATCH], 2)
    return lambda: partial(accuracy_on_test, fine_tune(paths, y, EPOCHS))


ROW = Row(
    "finetune",
    "from the beans' files to a model",
    {"`pixelfit.train`": with_pixelfit, f"ResNet-18 in torch, {EPOCHS} epochs": with_torch},
    lambda answers: {name: (True, f"{share:.1%}") for name, share in answers.items()},
    repeats=1,
    patience=600,
)
