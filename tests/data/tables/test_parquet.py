import json
import pickle
import sys
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pixelfit.data import read_dataset, read_inputs


def shard(path, images, names=("cat", "dog"), **columns):
    """A file as the `datasets` library writes it."""
    cells = [image if isinstance(image, dict) else {"bytes": image, "path": None} for image in images]
    kind = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    classes = {column: {"names": names, "_type": "ClassLabel"} for column in columns if names}
    described = {"info": {"features": {"img": {"_type": "Image"}, **classes}}}
    table = pa.table(
        {"img": pa.array(cells, kind), **columns}, metadata={"huggingface": json.dumps(described)}
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
    return path


def test_a_repositorys_shards_become_parts_with_class_names(here, photos):
    shard(here / "hub/data/train-00001-of-00002.parquet", [b"c"], label=[0])
    shard(here / "hub/data/train-00000-of-00002.parquet", [b"a", b"b"], label=[1, -1])
    shard(here / "hub/data/validation-00000-of-00001.parquet", [b"d"], label=[1])
    shard(here / "hub/data/test-00000-of-00001.parquet", [b"e"], label=[-1])
    photos("hub/banner.png")
    dataset = read_dataset("hub")
    assert list(dataset.train.inputs) == [b"a", b"b", b"c", b"d"]
    assert list(dataset.train.items) == ["0", "1", "2", "3"]
    assert dataset.train.labels.tolist() == ["dog", "", "cat", "dog"]
    assert (list(read_inputs("hub").inputs), dataset.test.labels) == ([b"e"], None)
    assert pickle.loads(pickle.dumps(dataset.train.take(np.array([3, 0])).inputs)) == [b"d", b"a"]


def test_splits_may_be_folders_but_configurations_are_not_mixed(here, refusal):
    for split in ("train", "test"):
        shard(here / f"hub/small/{split}/0000.parquet", [split.encode()], label=[0])
    assert list(read_dataset("hub").test.inputs) == [b"test"]
    shard(here / "hub/large/train/0000.parquet", [b"a"], label=[0])
    assert "several folders" in refusal("hub")


def test_images_keep_their_names_and_may_lie_beside_the_file(here):
    images = [{"bytes": b"a", "path": "a.jpg"}, {"bytes": None, "path": "b.jpg"}]
    part = read_dataset(shard(here / "a.parquet", images, None, kind=["x", None], group=[4, 5])).train
    assert (list(part.items), list(part.inputs)) == (["a.jpg", "b.jpg"], [b"a", here / "b.jpg"])
    assert (part.labels.tolist(), part.groups.tolist()) == (["x", ""], ["4", "5"])


def test_label_column_settles_two_class_columns(here, refusal):
    path = shard(here / "a.parquet", [b"a"], fine_label=[0], coarse_label=[1])
    assert '"fine_label", "coarse_label"' in refusal(path)
    assert read_dataset(path, label_column="coarse_label").train.labels.tolist() == ["dog"]


def test_images_do_not_stay_in_memory(here):
    images = [np.random.default_rng(seed).bytes(20_000) for seed in range(1000)]
    path = shard(here / "a.parquet", images, label=[0] * 1000)
    tracemalloc.start()
    part = read_dataset([path, path], progress=False).train.take(np.arange(1, 2000, 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    assert part.inputs[499] == images[999]


def test_a_table_without_images_and_a_missing_extra_are_named(here, refusal, monkeypatch):
    pq.write_table(pa.table({"text": ["a"], "label": [1]}), here / "a.parquet")
    assert 'images in column "text"' in refusal("a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "[parquet]" in refusal("a.parquet")


def test_damage_is_only_ever_an_input_error(here, damage):
    assert damage(shard(here / "a.parquet", [b"a", b"b"], label=[0, 1])) >= 20


def test_lists_of_classes_are_several_labels(here, sets):
    path = shard(here / "a.parquet", [b"a", b"b", b"c", b"d"], labels=[[0, 1], [], None, [1]])
    assert sets(read_dataset(path).train) == [{"cat", "dog"}, set(), None, {"dog"}]


def test_subjects_are_found_across_shards(here):
    for n in range(2):
        shard(here / f"hub/train-{n}.parquet", [b"a"] * 6, None, label=[0, 1] * 3, tree_id=list(range(6)))
    assert read_dataset("hub").train.groups.tolist() == list("012345012345")


def test_a_column_of_vectors_holds_the_features(here):
    X = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
    pq.write_table(pa.table({"file": list("abcd"), "vector": list(X), "label": [1, 0, 1, 0]}), "a.parquet")
    part = read_dataset("a.parquet").train
    np.testing.assert_array_equal(part.inputs, X, strict=True)
    assert (part.labels.tolist(), part.names) == ([1, 0, 1, 0], list("abcd"))
