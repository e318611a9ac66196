import numpy as np
import pytest

from pixelfit import InputError
from pixelfit.data.feature_table import Block, FeatureTable
from pixelfit.data.items import ColumnRole, Items
from pixelfit.selection.groups import group_items


def part(names, taken=None, **known):
    table = FeatureTable.of(Block(np.arange(len(names))[:, None]), taken=taken)
    return Items(names, table, **known), table


def test_a_burst_is_measured_from_its_first_photo_and_stays_in_its_folder():
    items = ["a/0.jpg", "a/1.jpg", "a/2.jpg", "a/3.jpg", "b/4.jpg", "a/5.jpg", "a/6.jpg"]
    grouping = group_items(*part(items, taken=np.array([100, 110, 111, 106, 101, np.nan, np.nan])))
    assert grouping.groups.tolist() == [0, 0, 1, 0, 2, 3, 4]
    assert "bursts" in str(grouping)


def test_rules_chain_and_a_blank_group_joins_nothing():
    items = [f"a/{n}.jpg" for n in range(5)]
    known = {"taken": np.array([0, 5, 100, 200, 300.0]), "groups": np.array(["", "ann", "ann", "", ""])}
    assert group_items(*part(items, **known)).groups.tolist() == [0, 0, 0, 1, 2]


def test_a_subfolder_is_one_group_across_classes():
    items = ["p/ill/ann/x/0.jpg", "p/well/ann/1.jpg", "p/ill/bob/2.jpg", "p/ill/3.jpg", "p/ill/4.jpg"]
    labels = np.array(["ill", "well", "ill", "ill", "ill"])
    assert group_items(*part(items, labels=labels), "folder").groups.tolist() == [0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("folders", "labels"),
    [
        (["ill/ann/x", "well/ann", "ill/bob", "well/bob"], ["well", "well", "ill", "well"]),  # corrected
        (["male\u0301/ann/x", "b /ann/y", "male\u0301/bob", "b /bob"], ["mal\u00e9", "b", "mal\u00e9", "b"]),
        (["ill/ann", "well/ann", "ill/bob", "well/bob"], ["0", "1", "0", "1"]),
        (["0/1", "1/1", "0/0", "1/0"], ["0", "1", "0", "1"]),
    ],
)
def test_a_subfolder_stays_one_group_however_the_labels_are_spelled(folders, labels):
    items = [f"ill/{folder}/photo.jpg" for folder in folders]
    assert group_items(*part(items, labels=np.array(labels)), "folder").groups.tolist() == [0, 0, 1, 1]


def test_subfolders_are_found_with_several_labels_an_item_or_none():
    names = ["p/ann/0.jpg", "p/ann/1.jpg", "p/bob/2.jpg"]
    for known in {}, {"labels": np.ones((3, 2), np.float32), "label_names": ("a", "b")}:
        assert group_items(*part(names, **known), "folder").groups.tolist() == [0, 0, 1]


def test_the_group_column_is_named():
    roles = (ColumnRole("a.csv", "labels", ("dx",)), ColumnRole("a.csv", "groups", ("lesion_id",)))
    grouping = group_items(*part(list("abc"), groups=np.array(["x", "x", "y"]), roles=roles))
    assert grouping.rules == ('the group column "lesion_id" (1 set)',)


def test_grouping_by_folder_needs_subfolders():
    with pytest.raises(InputError, match="subfolders"):
        group_items(*part(["p/a/0.jpg", "p/b/1.jpg"], labels=np.array(["a", "b"])), "folder")
