import json

import numpy as np
import pytest
from PIL import Image

from pixelfit.export.framing import frame
from pixelfit.features import restore_extractor
from pixelfit.features.extractor import Pixels
from pixelfit.features.preprocessor import CONFIG_FILE, preprocessing, read_processor
from pixelfit.runtime.errors import InputError
from pixelfit.runtime.graph import Graph, port
from pixelfit.runtime.onnx import onnxruntime

NORMALISATION = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.25, 0.3]}
# Each processor, and no more than its oldest files on the hub say.
PROCESSORS = [
    ("ViT", {"size": 224}),
    ("ViT", {"size": {"height": 96, "width": 64}}),
    ("Siglip", {"size": {"height": 224, "width": 224}}),
    ("DeiT", {"size": 256}),
    ("PoolFormer", {"size": 224}),
    ("ConvNext", {"size": 224}),
    ("ConvNext", {"size": 384}),
    ("CLIP", {"size": 224}),
    ("Bit", {"size": {"shortest_edge": 256}}),
    ("Beit", {"size": 224, "crop_size": 192}),
    ("Levit", {"size": 224}),
    ("MobileNetV1", {"size": 256}),
    ("MobileNetV2", {"size": 256}),
]


@pytest.mark.parametrize(("name", "settings"), PROCESSORS)
def test_the_centre_is_what_transformers_makes(name, settings, tmp_path):
    processor = getattr(pytest.importorskip("transformers"), f"{name}ImageProcessorPil")
    processor = processor(**settings, **NORMALISATION)
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (301, 420, 3), np.uint8))
    expected = processor(image, return_tensors="np")["pixel_values"][0].transpose(1, 2, 0)
    processor.save_pretrained(tmp_path)
    old = settings | NORMALISATION | {"feature_extractor_type": f"{name}FeatureExtractor"}
    for config in (old, read_processor(tmp_path / CONFIG_FILE)):
        steps = preprocessing(config, "config", "center")
        found = (steps["framing"].frame(image) - np.array(steps["mean"])) / steps["deviation"]
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_file_that_names_no_processor_has_its_models(tmp_path):
    (tmp_path / CONFIG_FILE).write_text(json.dumps({"size": 224} | NORMALISATION))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit"}))
    framing = preprocessing(read_processor(tmp_path / CONFIG_FILE), "config", "center")["framing"]
    assert (framing.stretch, framing.resample) == (True, "bilinear")


@pytest.mark.parametrize(
    ("config", "size", "shorter"),
    [
        ({"size": 224}, (224, 224), 224),
        ({"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224}}, (224, 224), 256),
        ({"size": 224, "crop_pct": 0.875}, (224, 224), 256),
        ({"size": 256, "crop_size": 224, "do_center_crop": False}, (256, 256), 256),
    ],
)
def test_a_file_written_by_hand_keeps_the_pictures_proportions(config, size, shorter):
    framing = preprocessing(config | NORMALISATION, "config", "center")["framing"]
    assert (framing.shape[:2], framing.shorter, framing.stretch) == (size, shorter, False)


def test_a_crop_that_would_need_padding_is_refused():
    with pytest.raises(InputError, match="crop_size is larger"):
        preprocessing({"size": [32, 32], "crop_size": 40} | NORMALISATION, "config", "center")


def test_a_stretched_frame_is_saved_and_exported(pictures):
    config = {"size": [48, 24], "crop_size": [40, 20]} | NORMALISATION
    framing, (image,) = preprocessing(config, "config", "center")["framing"], pictures(1, 50, 90)
    assert restore_extractor(Pixels(framing=framing).describe()).framing == framing
    g = Graph("test/")
    ports = {frame(g, "image", framing): port("frame", np.uint8, framing.shape)}
    model = g.finish(port("image", np.uint8, ["height", "width", 3]), ports).SerializeToString()
    (found,) = onnxruntime.InferenceSession(model).run(None, {"image": image})
    np.testing.assert_array_equal(found, Image.fromarray(image).resize((24, 48)).crop((2, 4, 22, 44)))
