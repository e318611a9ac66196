"""Small photos, a tiny DINOv2 with random weights, and tiny ONNX encoders."""

import json

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import save_file

from pixelfit.data.items import Part
from pixelfit.features import FeatureOptions, backbone, choose_extractors, extract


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
def as_part():
    return lambda inputs, **rest: Part([str(row) for row in range(len(inputs))], inputs, **rest)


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
def fitted(as_part):
    """The one extractor that `features` gives for these inputs."""

    def fit(features, inputs, **options):
        (extractor,) = choose_extractors(str(features), as_part(inputs), FeatureOptions(**options))
        return extractor

    return fit


@pytest.fixture(scope="session")
def rows(as_part):
    return lambda extractor, inputs, **options: extract(as_part(inputs), [extractor], **options)[0].inputs


@pytest.fixture
def tiny_dinov2(tmp_path):
    """Makes a folder laid out like facebook/dinov2-small: 2 layers, 32 wide, for 42-pixel frames."""

    def make(name="tiny", seed=0):
        shapes = {"embeddings.cls_token": (1, 1, 32), "embeddings.position_embeddings": (1, 26, 32)}
        layers = {"embeddings.patch_embeddings.projection": (32, 3, 14, 14), "layernorm": (32,)}
        for layer in ("encoder.layer.0", "encoder.layer.1"):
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
        config |= {"num_hidden_layers": 2, "image_size": 70, "patch_size": 14}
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
    """

    def make(name="encoder", seed=0, batch="n", channels_last=False, opset=11, external=False, **config):
        w = np.random.default_rng(seed).normal(size=(4, 3)).astype("f4")
        steps = [
            ("Transpose", ["x"], "planes", {"perm": [0, 3, 1, 2] if channels_last else [0, 1, 2, 3]}),
            ("Conv", ["planes", "w"], "map", {}),
            ("Transpose", ["map"], "image", {"perm": [0, 2, 3, 1] if channels_last else [0, 1, 2, 3]}),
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
