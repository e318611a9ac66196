import numpy as np
import onnxruntime
import pytest
from PIL import Image, ImageOps

from pixelfit.data.items import Images, Items
from pixelfit.export.framing import frame
from pixelfit.features import extract
from pixelfit.features.extractor import Pixels
from pixelfit.features.framing import Framing
from pixelfit.runtime.graph import Graph, port


@pytest.mark.parametrize(
    ("size", "orientation"), [((1800, 1000), 6), ((1803, 901), 6), ((3601, 30), 3), ((895, 896), 1)], ids=str
)
def test_a_large_jpeg_decoded_in_the_ordinary_way_gives_the_frame_that_predict_sees(
    size, orientation, tmp_path
):
    framing, g = Framing(56, 42), Graph("g")
    source, output = port("image", np.uint8, ["h", "w", 3]), port("frame", np.uint8, framing.shape)
    graph = g.finish(source, {frame(g, "image", framing): output})
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    Image.fromarray(noise).resize(size).save(path := tmp_path / "photo.jpg", exif=exif)

    photo = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    (exported,) = onnxruntime.InferenceSession(graph.SerializeToString()).run(None, {"image": photo})
    for pictures in ([path], [photo], photo[None]):
        _, table = extract(Items(["photo"], Images(pictures)), [Pixels(framing=framing)], cache=False)
        np.testing.assert_array_equal(table.block.rows[0], exported.ravel())
