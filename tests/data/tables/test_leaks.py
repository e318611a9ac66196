import numpy as np
import pytest
from sklearn import datasets

N = 120
SORTED = np.repeat(["oak", "ash", "elm"], N // 3)
SUBJECT = np.repeat(np.arange(30), 4)


def noise(seed=0):
    return dict(zip("uvw", np.random.default_rng(seed).normal(size=(3, N)), strict=True))


def shuffled(columns):
    order = np.random.default_rng(1).permutation(N)
    return {heading: np.asarray(cells)[order] for heading, cells in columns.items()}


def same_grouping(groups, expected):
    return len(set(groups)) == len(set(expected)) == len(set(zip(groups, expected, strict=True)))


@pytest.mark.parametrize(
    ("numbers", "mix"),
    [
        (np.arange(N), False),
        (np.arange(N), True),
        (5000 + 10 * np.arange(N), True),
        (np.arange(N) + 1000 * (np.arange(N) // 40), True),
        (np.cumsum(np.random.default_rng(0).integers(1, 900, N)), False),
        (np.arange(N)[::-1], False),
        (np.arange(N) % 40, False),
        (np.arange(N) * 0.25, False),
    ],
    ids=["plain", "shuffled", "tens", "by class", "gaps", "falling", "restarting", "clock"],
)
def test_a_running_number_is_no_feature(numbers, mix, read, role):
    columns = noise() | {"Lfd. Nr": numbers, "tree": SORTED}
    part = read(shuffled(columns) if mix else columns).train
    assert part.source.block.headings == ("u", "v", "w")
    assert role(part, "left out: a running number") == ["Lfd. Nr"]


def test_the_label_in_another_form_is_no_feature(read, role):
    copies = {"code": np.repeat([7, 2, 9], 40), "price": np.repeat([1.5, 0.2, 8.1], 40)}
    copies |= {"is_oak": (SORTED == "oak") * 1, "latin": np.repeat(["Quercus", "Fraxinus", "Ulmus"], 40)}
    part = read(shuffled({"class": SORTED} | copies | noise())).train
    assert part.source.block.headings == ("u", "v", "w")
    assert role(part, "left out: the label in another form") == list(copies)


def test_a_class_and_its_number_need_no_choice(read, shots):
    part = read({"file": shots(N), "k": np.repeat([3, 1, 2], 40), "tree": SORTED}).train
    assert part.labels.tolist() == SORTED.tolist()


SPELLINGS = {
    "numbers": SUBJECT + 100,
    "scattered numbers": np.random.default_rng(0).permutation(9000)[SUBJECT],
    "codes": np.char.add("T-", SUBJECT.astype(str)),
    "words": np.array([a + b for a in ("An", "Be", "Ci", "Do", "El", "Fa") for b in "lmnrs"])[SUBJECT],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize("images", [False, True])
def test_a_repeated_subject_is_a_group_whatever_its_heading(spelling, by_class, images, read, shots, role):
    rng = np.random.default_rng(0)
    labels = SORTED if by_class else rng.choice(["sick", "well"], 30)[SUBJECT]
    facts = {"alter": rng.integers(20, 45, 30)[SUBJECT], "sex": rng.integers(0, 2, 30)[SUBJECT]}
    columns = {"Tier": SPELLINGS[spelling], "label": labels} | facts
    columns = shuffled(columns | ({"photo": shots(N)} if images else noise()))
    part = read(columns).train
    assert same_grouping(part.groups, columns["Tier"])
    assert role(part, "groups") == ["Tier"]
    assert any("--group-column" in note for note in part.notes)
    if not images:
        assert part.source.block.headings == ("alter", "sex", "u", "v", "w")


def test_a_subject_whose_label_varies_is_told_by_its_features(read):
    rng = np.random.default_rng(0)
    features = {name: cells * 0.4 + rng.normal(size=30)[SUBJECT] for name, cells in noise(1).items()}
    part = read({"who": SUBJECT, "label": rng.choice(["sit", "run"], N)} | features).train
    assert same_grouping(part.groups, SUBJECT)


def test_several_subject_columns_join_unless_they_cross(read, shots, role):
    columns = {"image": shots(N), "label": SORTED, "mole_id": np.arange(N) // 2, "owner_id": SUBJECT}
    part = read(columns | {"rater_id": np.arange(N) % 7}).train
    assert same_grouping(part.groups, SUBJECT)
    assert role(part, "groups") == ["mole_id", "owner_id"]


@pytest.mark.parametrize("seed", range(10))
def test_ordinary_whole_numbers_stay_features(seed, read):
    rng = np.random.default_rng(seed)
    columns = {"edad": rng.integers(18, 60, N), "sex": rng.integers(0, 2, N), "month": np.arange(N) % 12 + 1}
    columns |= {"pulse": rng.normal(70, 9, N).round(), "income": rng.integers(0, 10**6, N)}
    columns |= {"dose": np.tile(np.arange(10) * 5, 12), "bmi": columns["edad"] / 9 + rng.normal(size=N)}
    part = read(columns | {"label": (columns["edad"] > 40) * 1}).train
    assert (part.source.block.headings, part.groups) == (tuple(columns), None)


@pytest.mark.parametrize("name", ["wine", "digits", "breast_cancer", "iris"])
def test_published_tables_keep_every_column(name, read):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    part = read({f"m{n}": cells for n, cells in enumerate(X.T)} | {"target": y}).train
    assert np.array_equal(part.inputs, X)
    assert part.groups is None


def test_options_overrule_the_cells(read, refusal):
    columns = {"cow_id": SUBJECT, "farm": np.arange(N) % 3, "label": SORTED} | noise()
    part = read(columns, group_column="farm", ignore_columns="u,5").train
    assert (set(part.groups), part.source.block.headings) == ({"0", "1", "2"}, ("cow_id", "w"))
    assert read(columns, group_column="none").train.groups is None
    assert 'no column "barn" for --ignore-columns' in refusal("table.csv", ignore_columns="barn")


def test_beside_images_a_subject_whose_label_varies_is_a_group_and_a_category_is_not(read, shots):
    rng = np.random.default_rng(0)
    columns = {
        "image": shots(N),
        "label": rng.choice(["sit", "run"], N),
        "room": rng.choice(list("ABCDE"), N),
    }
    assert read(columns | {"Alter": rng.integers(20, 60, N)}).train.groups is None
    who = rng.permutation(SPELLINGS["words"])
    assert same_grouping(read(columns | {"who": who}).train.groups, who)


def test_a_dose_that_moves_every_feature_is_no_subject(read):
    dose = np.repeat(np.arange(10), 12)
    columns = {name: dose + cells / 9 for name, cells in noise().items()}
    assert read(columns | {"dose": dose, "label": ["a", "b"] * 60}).train.groups is None


def test_a_feature_that_nearly_gives_the_label_is_kept_and_named(read):
    part = read(noise() | {"earlier": [2, *np.repeat([0, 1, 2], 40)[1:]], "label": SORTED}).train
    assert "earlier" in part.source.block.headings
    assert '"earlier"' in part.notes[0]


def test_a_subject_at_the_start_of_each_rows_name_is_a_group(read):
    takes = [f"voice_S{subject:02}_{row % 4 + 1}" for row, subject in enumerate(SUBJECT)]
    labels = np.random.default_rng(0).choice(["sick", "well"], 30)[SUBJECT]
    assert same_grouping(read({"recording": takes, "label": labels} | noise()).train.groups, SUBJECT)


def test_what_nearly_repeats_one_of_many_classes_is_no_group(read, shots):
    kinds = np.repeat(np.arange(10), 12)
    guess = [9, *kinds[1:]]
    names = [f"kind{kind}_{row}" for row, kind in enumerate(guess)]
    for columns in ({"image": shots(N), "guess": guess}, noise() | {"specimen": names}):
        assert read(columns | {"label": kinds}).train.groups is None


def test_a_few_codes_scattered_over_the_rows_are_a_category(read):
    rng = np.random.default_rng(0)
    columns = {"purpose": rng.choice([f"A4{n}" for n in range(10)], 600), "v": rng.normal(size=600)}
    assert read(columns | {"label": rng.choice(2, 600)}).train.groups is None


def test_a_score_that_the_label_was_cut_from_is_named(read):
    score = np.random.default_rng(5).random(N)
    assert '"score"' in read(noise() | {"score": score, "label": score > 0.5}).train.notes[0]


def test_tickets_that_are_mostly_numbers_are_text(read, role):
    tickets = [f"PC {n * 37 % 1000}" if n % 4 == 0 else n * 37 % 1000 for n in range(N)]
    assert role(read(noise() | {"ticket": tickets, "label": SORTED}).train, "left out: text") == ["ticket"]
