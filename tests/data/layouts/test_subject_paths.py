from pixelfit.data import read_dataset


def test_a_patient_in_the_path_is_a_group(photos):
    photos(*(f"p/{'ab'[n % 2]}/Patient_{n}/view{view}.jpg" for n in range(6) for view in range(2)))
    part = read_dataset("p").train
    assert part.groups.tolist() == [f"patient_{n}" for n in (0, 2, 4, 1, 3, 5) for _ in range(2)]
    assert read_dataset("p", group_column="none").train.groups is None


def test_subjects_that_are_the_classes_are_no_groups(photos):
    photos(*(f"p/subject{n}/{view}.jpg" for n in range(6) for view in range(2)))
    assert read_dataset("p").train.groups is None
