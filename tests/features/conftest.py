"""Small photos, a tiny DINOv2 with random weights, and tiny ONNX encoders."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import save_file

from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import Images, Items
from pixelfit.features import FeatureOptions, backbone, choose_extractors, extract
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.onnx import onnxruntime


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Each test starts with nothing cached, on disk or in this process."""
    monkeypatch.setenv("PIXELFIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(backbone, "_sessions", {})
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def pictures():
    """Makes smooth random (N, H, W, 3) uint8 pictures."""

    def make(count=6, height=32, width=32, seed=0):
        coarse = np.random.default_rng(seed).integers(0, 256, (count, 5, 5, 3), np.uint8)
        return np.stack([Image.fromarray(c).resize((width, height), Image.BICUBIC) for c in coarse])

    return make


@pytest.fixture(scope="session")
def as_items():
    """Unlabelled items of images, or of the rows of a 2-D array."""

    def make(inputs, **rest):
        are_vectors = isinstance(inputs, np.ndarray) and inputs.ndim == 2
        source = FeatureTable.of(Block(inputs)) if are_vectors else Images(inputs)
        return Items([str(row) for row in range(len(inputs))], source, **rest)

    return make


@pytest.fixture
def saved(tmp_path):
    """Writes pictures to files of their own."""

    def save(images, suffix="png"):
        (folder := tmp_path / f"images{len(list(tmp_path.glob('images*')))}").mkdir()
        paths = [folder / f"{row:03}.{suffix}" for row in range(len(images))]
        for image, path in zip(images, paths, strict=True):
            Image.fromarray(image).save(path)
        return paths

    return save


@pytest.fixture(scope="session")
def fitted(as_items):
    """The one extractor that `features` gives for these inputs."""

    def fit(features, inputs, device="cpu", **options):
        (extractor,) = choose_extractors(as_items(inputs), FeatureOptions(features, **options), device)
        return extractor

    return fit


@pytest.fixture(scope="session")
def rows(as_items):
    return lambda extractor, inputs, **rest: extract(as_items(inputs), [extractor], **rest)[1].block.rows


@pytest.fixture(scope="session")
def written():
    """An extractor's operators as the bytes of a model, from a `frame` to its `features` and any `tokens`."""

    def write(extractor):
        g = Graph("test/")
        features, tokens = extractor.graph_of(g, "frame", tokens=bool(extractor.token_shape))
        ports = {features: port("features", extractor.dtype, [1, extractor.n_features])}
        if tokens:
            ports[tokens] = port("tokens", np.int8, [1, *extractor.token_shape])
        model = g.finish(port("frame", np.uint8, extractor.framing.shape), ports)
        onnx.checker.check_model(model)
        return model.SerializeToString()

    return write


@pytest.fixture(scope="session")
def exported(written):
    """Each output of an extractor's operators, for (N, H, W, C) frames."""

    def run(extractor, frames):
        session = onnxruntime.InferenceSession(written(extractor))  # as bytes, it can lean on no other file
        outputs = zip(*(session.run(None, {"frame": frame}) for frame in frames), strict=True)
        return [np.concatenate(values) for values in outputs]

    return run


@pytest.fixture
def tiny_dinov2(tmp_path):
    """Makes a folder laid out like facebook/dinov2-small: 32 wide, for 42-pixel frames."""

    def make(name="tiny", seed=0, depth=2):
        shapes = {"embeddings.cls_token": (1, 1, 32), "embeddings.position_embeddings": (1, 26, 32)}
        layers = {"embeddings.patch_embeddings.projection": (32, 3, 14, 14), "layernorm": (32,)}
        for layer in (f"encoder.layer.{number}" for number in range(depth)):
            roles = ("attention.query", "attention.key", "attention.value", "output.dense")
            layers |= {f"{layer}.attention.{role}": (32, 32) for role in roles}
            layers |= {f"{layer}.mlp.fc1": (128, 32), f"{layer}.mlp.fc2": (32, 128)}
            layers |= {f"{layer}.norm{i}": (32,) for i in (1, 2)}
            shapes |= {f"{layer}.layer_scale{i}.lambda1": (32,) for i in (1, 2)}
        for layer, shape in layers.items():
            shapes |= {f"{layer}.weight": shape, f"{layer}.bias": shape[:1]}
        random = np.random.default_rng(seed)
        weights = {key: random.normal(0, np.prod(s[1:]) ** -0.5, s).astype("f4") for key, s in shapes.items()}
        (folder := tmp_path / name).mkdir(exist_ok=True)
        save_file(weights, folder / "model.safetensors")
        config = {
            "model_type": "dinov2",
            "hidden_size": 32,
            "num_attention_heads": 2,
            "use_mask_token": False,
        }
        config |= {"num_hidden_layers": depth, "image_size": 70, "patch_size": 14}
        (folder / "config.json").write_text(json.dumps(config))
        steps = {"size": {"shortest_edge": 48}, "crop_size": {"height": 42, "width": 42}}
        steps |= {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
        (folder / "preprocessor_config.json").write_text(json.dumps(steps))
        return folder

    return make


@pytest.fixture
def tiny_encoder(tmp_path):
    """Makes a 1 × 1 convolution for 8-pixel frames. Returns its path and its (4, 3) weights.

    Its outputs are a feature map `image`, the same values as `tokens`, and their mean as `vector`.
    The map is laid out as the input is, unless `turned`.
    """

    def make(
        name="encoder",
        seed=0,
        batch="n",
        channels_last=False,
        turned=False,
        opset=11,
        external=False,
        **config,
    ):
        w = np.random.default_rng(seed).normal(size=(4, 3)).astype("f4")
        steps = [
            ("Transpose", ["x"], "planes", {"perm": [0, 3, 1, 2] if channels_last else [0, 1, 2, 3]}),
            ("Conv", ["planes", "w"], "map", {}),
            (
                "Transpose",
                ["map"],
                "image",
                {"perm": [0, 2, 3, 1] if channels_last != turned else [0, 1, 2, 3]},
            ),
            ("Reshape", ["map", "shape"], "flat", {}),
            ("Transpose", ["flat"], "tokens", {"perm": [0, 2, 1]}),
            ("ReduceMean", ["flat"], "vector", {"axes": [2], "keepdims": 0}),
        ]
        shape = [batch, 8, 8, 3] if channels_last else [batch, 3, 8, 8]
        graph = helper.make_graph(
            [helper.make_node(op, inputs, [output], **rest) for op, inputs, output, rest in steps],
            name,
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
            [
                helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, [None] * rank)
                for output, rank in (("image", 4), ("tokens", 3), ("vector", 2))
            ],
            [
                numpy_helper.from_array(w[..., None, None], "w"),
                helper.make_tensor("shape", 7, [3], [0, 4, -1]),
            ],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=7)
        (folder := tmp_path / name).mkdir(exist_ok=True)
        (folder / "w.bin").unlink(missing_ok=True)
        onnx.save(
            model, folder / "net.onnx", save_as_external_data=external, location="w.bin", size_threshold=0
        )
        config = {"size": 8, "image_mean": [0.4, 0.5, 0.6], "image_std": 0.25, "resample": 2} | config
        (folder / "preprocessor_config.json").write_text(json.dumps(config))
        return folder / "net.onnx", w

    return make
