"""From JPEG files to DINOv2 features, beside OpenVINO and torch."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
from inputs import kept, real_data
from PIL import Image
from timing import Row

PHOTOS, SIDE = 128, 224
LEAST_COSINE = 0.995
CALIBRATION_PHOTOS = 32
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def photos():
    return sorted(real_data().glob("beans/test/*/*"))[:PHOTOS]


def frames(paths):
    return np.stack([Image.open(path).resize((SIDE, SIDE), Image.BICUBIC) for path in paths])


def with_pixelfit():
    """As `train` runs it, with four blocks and tokens. The peers give only the first columns of that."""
    from pixelfit.data.items import Images, Items
    from pixelfit.features import FeatureOptions, choose_extractor, extract

    paths = photos()
    items = Items([str(path) for path in paths], Images(paths))
    extractor = choose_extractor(items, FeatureOptions("dinov2-small"))

    def work(items=items):
        _, table = extract(items, [extractor], tokens=True, cache=False)
        return table.block.rows[:, : extractor.first_columns]

    work(items.take(np.arange(4)))
    return work


def network():
    """transformers' DINOv2, from (N, H, W, 3) bytes to the last block's class token and patch mean."""
    import torch
    from transformers import AutoModel

    from pixelfit.features.pretrained import BACKBONES

    weights = BACKBONES["dinov2-small"].weights
    mean, deviation = (255 * torch.tensor(values)[:, None, None] for values in (MEAN, DEVIATION))

    class Pooled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = AutoModel.from_pretrained(weights.repository, revision=weights.revision)
            # Resized once, so that no call pays for it. transformers leaves a table of the right size alone.
            inputs = self.model.embeddings
            tokens = torch.empty(1, 1 + (SIDE // inputs.patch_size) ** 2, self.model.config.hidden_size)
            positions = inputs.interpolate_pos_encoding(tokens, SIDE, SIDE).detach()
            inputs.position_embeddings = torch.nn.Parameter(positions)
            inputs.interpolate_pos_encoding = lambda *_: inputs.position_embeddings

        def forward(self, frames):
            x = (frames.permute(0, 3, 1, 2).float() - mean) / deviation
            tokens = self.model(x.to(self.model.dtype)).last_hidden_state.float()
            return torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1)

    return Pooled().eval()


def run_torch(model, paths):
    import torch

    with torch.inference_mode():
        return model(torch.from_numpy(frames(paths))).numpy()


def in_batches(embed, size, streams, paths):
    """Each of `streams` threads decodes a batch and then runs it."""
    with ThreadPoolExecutor(streams) as pool:
        return np.vstack(list(pool.map(embed, (paths[i : i + size] for i in range(0, len(paths), size)))))


def quickest(set_up, sizes):
    """The work, with the batch size and the split of the cores that a trial finds quickest."""
    from pixelfit.runtime.threads import thread_count

    paths = photos()

    def seconds(setting):
        run = set_up(*setting)
        run(paths[:16])
        start = time.perf_counter()
        run(paths[:32])
        return time.perf_counter() - start

    run = set_up(*min(product(sizes, {1, thread_count()}), key=seconds))
    run(paths[:16])
    return partial(run, paths)


def with_torch():
    import torch

    model, cores = network().bfloat16(), torch.get_num_threads()

    def set_up(size, streams):
        torch.set_num_threads(max(cores // streams, 1))
        return partial(in_batches, partial(run_torch, model), size, streams)

    return quickest(set_up, (4, 16))


def write_openvino(path):
    import openvino
    import torch

    example = torch.from_numpy(frames(photos()[:2]))
    model = openvino.convert_model(network(), example_input=example, input=[-1, SIDE, SIDE, 3])
    openvino.save_model(model, path, compress_to_fp16=False)


def write_openvino_int8(path):
    """Static int8 with SmoothQuant. Attention and each MLP's second layer stay out, to keep the cosine."""
    import nncf
    import openvino

    examples = sorted(real_data().glob("beans/train/*/*"))
    examples = examples[:: len(examples) // CALIBRATION_PHOTOS][:CALIBRATION_PHOTOS]
    model = nncf.quantize(
        openvino.Core().read_model(kept("dinov2.xml", write_openvino)),
        nncf.Dataset([frames([example]) for example in examples]),
        subset_size=len(examples),
        model_type=nncf.ModelType.TRANSFORMER,
        ignored_scope=nncf.IgnoredScope(patterns=[".*mlp.fc2.*"], types=["ScaledDotProductAttention"]),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            smooth_quant_alphas=nncf.AdvancedSmoothQuantParameters(matmul=0.5)
        ),
    )
    openvino.save_model(model, path, compress_to_fp16=False)


def with_openvino(name, write):
    """At its default precision, which is bfloat16 on a CPU that has it."""
    import openvino

    core, file = openvino.Core(), kept(name, write)

    def set_up(size, streams):
        model = core.read_model(file)
        model.reshape([size, SIDE, SIDE, 3])
        compiled = core.compile_model(model, "CPU", {"NUM_STREAMS": streams})
        queue = openvino.AsyncInferQueue(compiled, streams + 1)  # one more, to decode into meanwhile

        def run(paths):
            found = [None] * (len(paths) // size)

            def collect(request, index):
                found[index] = request.get_output_tensor().data.copy()

            queue.set_callback(collect)
            for index in range(len(found)):
                queue.start_async(frames(paths[index * size : (index + 1) * size]), index)
            queue.wait_all()
            return np.vstack(found)

        return run

    return quickest(set_up, (1, 4))


def write_float32(path):
    np.save(path, in_batches(partial(run_torch, network()), 8, 1, photos()))


def near_float32(answers):
    exact, verdicts = np.load(kept("beans-float32.npy", write_float32)), {}
    for name, found in answers.items():
        lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(exact, axis=1)
        cosine = np.mean((found * exact).sum(axis=1) / lengths)
        verdicts[name] = (bool(cosine >= LEAST_COSINE), f"mean cosine {cosine:.4f} with float32")
    return verdicts


ROWS = [
    Row(
        "dinov2",
        f"DINOv2-S at {SIDE} pixels, from {PHOTOS} JPEG files",
        {
            "pixelfit": with_pixelfit,
            "OpenVINO int8": partial(with_openvino, "dinov2-int8.xml", write_openvino_int8),
            "OpenVINO bfloat16": partial(with_openvino, "dinov2.xml", write_openvino),
            "torch bfloat16": with_torch,
        },
        near_float32,
    )
]
