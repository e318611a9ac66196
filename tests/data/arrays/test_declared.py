import gzip
import io
import json
import struct
import zipfile

import numpy as np

from pixelfit.data.arrays import declared


def npy(shape):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return stream.getvalue() + bytes(64)


def test_a_header_that_declares_too_much_is_refused_without_the_memory_or_the_time(tmp_path, under_caps):
    idx = struct.pack(">HBB3I", 0, 8, 3, 2_000_000, 28, 28) + bytes(64)
    tensor = json.dumps({"X": {"dtype": "F32", "shape": [2**30, 4], "data_offsets": [0, 2**34]}}).encode()
    files = {
        "a.idx": idx,
        "a.idx.gz": gzip.compress(idx),
        "noise.idx.gz": gzip.compress(idx + np.random.default_rng(0).bytes(2_000_000), 1),
        "a.npy": npy((2**30, 4)),
        "overflow.npy": npy((2**62, 2**62)),
        "negative.npy": npy((-4, -4)),
        "hollow.npy": npy((2**40, 0)),
        "header.npy": b"\x93NUMPY\x02\x00\xff\xff\xff\xff{",
        "a.safetensors": struct.pack("<Q", len(tensor)) + tensor,
        "header.safetensors": struct.pack("<Q", 2**40) + tensor,
        "bytes.pkl": b"\x80\x04\x8e" + struct.pack("<Q", 2**33) + b".",
        "frame.pkl": b"\x80\x04\x95" + struct.pack("<Q", 2**33) + b"}.",
        "memo.pkl": b"\x80\x02}r\xff\xff\xff\x7f.",
        "array.pkl": b"\x80\x02}U\x04datacnumpy\nndarray\nJ\xff\xff\xff\x7f\x85Rs.",
    }
    for name, contents in files.items():
        (tmp_path / name).write_bytes(contents)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("X.npy", npy((2**30, 4)))
    script = """
for path in sys.argv[1:]:
    try:
        read_dataset(path, progress=False)
    except InputError as error:
        print(error)
"""
    paths = sorted(tmp_path.iterdir())
    for path, message in zip(paths, under_caps(script, *paths), strict=True):
        assert message.startswith(str(path))
        assert "memory" not in message.removeprefix(str(path)).lower()


def test_an_archive_past_the_limit_is_told_to_use_a_mapped_format(tmp_path, monkeypatch, refusal):
    monkeypatch.setattr(declared, "MAX_UNPACKED_BYTES", 100)
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((10, 10)))
    assert "Save it as .npy" in refusal(tmp_path / "a.npz")
