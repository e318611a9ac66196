"""The labelling page in Chromium."""

import csv
import signal
import threading
from pathlib import Path

import numpy as np
import pytest

import pixelfit
from pixelfit.labelling import embedding

NAMES = ["cat", "dog", "owl"]


def rows(folder):
    with (folder / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def truth(item):
    return NAMES[int(Path(item).name[0])]


def is_inside(inner, outer):
    small, large = inner.bounding_box(), outer.bounding_box()
    return large["y"] <= small["y"] <= large["y"] + large["height"] - small["height"]


def begin(labeller, names=NAMES):
    labeller.label([labeller.items[row] for row in (0, 1, 30, 31, 60, 61)], [*np.repeat(names, 2)])


def test_the_whole_job_by_mouse(launch, visit, tmp_path, photos):
    process, url = launch()
    person = visit(url)
    page = person.page
    page.wait_for_selector("#embedding", state="detached")
    person.go("Find")
    for kind, name in enumerate(NAMES):
        page.evaluate("y => document.querySelector('#board').scrollTop = y", 600 * kind)
        page.click(f"#tile-{30 * kind}")
        page.click(f"#tile-{30 * kind + 2}", modifiers=["Shift"])
        page.click("#new-class")
        page.fill("#picker input", name)
        page.click("#picker .current")
        person.see(f"{3 * kind + 3} of 90 labelled")

    person.go("Start")
    kind = person.truths()[0]
    page.locator(".name-these").first.click()
    given = len(person.selected())
    page.click(f"#picker >> text={NAMES[kind]}")
    person.see(f"{9 + given} of 90 labelled")
    page.click("#confirm")
    person.see("Fix what is wrong")
    person.confirm()
    person.see(f"{29 + given} of 90 labelled")

    person.go("Check")
    assert page.locator(".chip").count() == 0
    for kind, name in enumerate(NAMES):
        for index in np.flatnonzero(np.equal(person.truths(), kind)):
            page.click(f"#tile-{index}", modifiers=["ControlOrMeta"])
        page.click(f"#classes >> text={name}")
    person.confirm()
    person.see("100% right in the check")

    person.go("Finish")
    for job, outcome in {"train": "Accuracy on new photos", "sort": "Sorted into", "export": "Wrote"}.items():
        page.click(f"#{job}")
        person.see(outcome)
    with page.expect_popup() as report:
        page.click("#report")
    report.value.wait_for_selector("#summary")
    process.send_signal(signal.SIGTERM)
    assert "Traceback" not in process.communicate()[1]

    project = tmp_path / "project"
    assert [row["label"] for row in rows(project)] == [truth(row["item"]) for row in rows(project)]
    assert sum(row["source"] == "checked" for row in rows(project)) == 20
    copies = list(project.glob("sorted/*/*.png"))
    assert len(copies) == 90
    assert all(copy.parent.name in (truth(copy), "_review") for copy in copies)
    assert list(pixelfit.load(project).predict(photos)) == [name for name in NAMES for _ in range(30)]
    assert (project / "model.onnx").exists()


def test_the_whole_job_by_keyboard_across_a_kill(launch, visit, tmp_path, photos):
    process, url = launch()
    person = visit(url)
    person.page.wait_for_selector("#embedding", state="detached")
    person.page.wait_for_selector(".name-these")
    person.press("n")  # with no class yet, Label shows typical photos and no guesses
    person.see("No guesses")
    person.press("ArrowRight")
    keys = {}
    for index, kind in enumerate(person.truths()):
        person.page.wait_for_selector(f"#tile-{index}[aria-selected=true]")
        if kind in keys:
            person.press(keys[kind])
        else:
            keys[kind] = str(len(keys) + 1)
            person.press("c", *NAMES[kind], "Enter")
    person.confirm(by_key=True)
    person.see("20 of 90 labelled")
    with pytest.raises(pixelfit.InputError, match="already open in another"):
        pixelfit.Labeller(photos, tmp_path / "project")
    person.confirm(by_key=True)
    person.see("40 of 90 labelled")
    process.kill()
    person.confirm(by_key=True)
    person.see("Not saved. pixelfit has stopped", "#alert")

    person = visit(launch()[1])
    person.see("40 of 90 labelled")
    person.press("n", "n")
    person.see("Drawn at random")
    person.press(*(keys[kind] for kind in person.truths()))
    person.confirm(by_key=True)
    person.see("100% right in the check")
    person.press("n")
    person.page.wait_for_selector("#train:focus")
    person.press("Enter")
    person.see("Accuracy on new photos")
    person.press("Tab", "Enter")
    person.see("Sorted into")
    table = rows(tmp_path / "project")
    assert [row["label"] for row in table] == [truth(row["item"]) for row in table]


def test_a_full_disk_is_shown_and_loses_nothing(launch, visit, tmp_path, photos):
    resource = pytest.importorskip("resource")
    if not hasattr(resource, "prlimit"):
        pytest.skip("Only Linux can limit the files of a running process")
    with pixelfit.Labeller(photos, tmp_path / "project", features="pixels") as labeller:
        begin(labeller)
        labeller.wait()
    process, url = launch()
    person = visit(url)
    person.confirm()
    person.see("26 of 90 labelled")
    grid, (_, most) = person.photos(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2048, most))  # a write now stops part of the way
    person.confirm()
    person.see("Not saved", "#alert")
    assert (person.photos(), person.page.locator(".chip.fault").count()) == (grid, 20)
    person.see("26 of 90 labelled")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (most, most))
    person.confirm()
    person.see("46 of 90 labelled")
    assert person.page.is_hidden("#alert")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (2048, most))
    person.confirm()
    process.kill()
    process.wait()
    with pixelfit.Labeller(photos, tmp_path / "project") as labeller:
        assert list(labeller.labels.values()) == list(map(truth, labeller.labels))
        assert len(labeller.labels) == 46


@pytest.mark.parametrize(
    ("ending", "shown"),
    [("unlabelled", "Group 1"), ("labelled", "Fix what is wrong"), ("fault", "Try again")],
)
def test_photos_are_shown_while_the_embedding_begins(serve, visit, monkeypatch, ending, shown):
    go, readable = threading.Event(), embedding.readable

    def held_up(*arguments):
        go.wait(30)
        if ending == "fault":
            raise pixelfit.InputError("The weights cannot be fetched.")
        return readable(*arguments)

    monkeypatch.setattr(embedding, "readable", held_up)
    labeller, url = serve(wait=False)
    if ending == "labelled":
        begin(labeller)
    person = visit(url)
    person.see("Looking at your photos", "h1")
    person.page.evaluate("document.querySelector('#board').scrollTop = 300")
    go.set()
    person.see(shown, "main")


def test_two_tabs_keep_each_others_work(serve, visit):
    labeller, url = serve()
    begin(labeller)
    first, second = visit(url), visit(url)
    item = labeller.items[first.photos()[0]]
    assert first.truths()[0] == 0
    first.press("ArrowRight", "3")
    first.confirm()
    second.confirm()
    second.see("Another tab")
    assert labeller.labels[item] == "owl"

    labeller.label(item, "dog")
    first.press("z")
    first.see("was kept", "#toast")
    assert (len(labeller.labels), labeller.labels[item]) == (7, "dog")


def test_selecting_skipping_and_undoing(serve, visit):
    labeller, url = serve()
    begin(labeller)
    person = visit(url)
    page, grid = person.page, person.photos()
    start, end = (page.locator(f"#tile-{index}").bounding_box() for index in (0, 1))
    page.mouse.move(start["x"] + 20, start["y"] + 20)
    page.mouse.down()
    page.mouse.move(end["x"] + 30, end["y"] + 30, steps=3)
    page.mouse.up()
    assert person.selected() == [0, 1]
    person.press("2", "z")
    assert page.locator(".chip").count() == 0
    person.press("Shift+Z")
    assert page.locator(".chip").all_inner_texts() == ["dog", "dog"]
    page.click("#tile-5")
    person.press("s")
    person.go("Find")
    person.go("Label")  # the answers have waited
    person.confirm()
    assert [labeller.labels.get(labeller.items[grid[index]]) for index in (0, 1, 5)] == ["dog", "dog", None]
    assert len(labeller.labels) == 25

    person.press("z")
    person.see("6 of 90 labelled")
    person.see("skipped", "#tile-5")
    assert person.photos() == grid
    person.press("Shift+Z")
    person.see("25 of 90 labelled")
    person.go("Find")
    page.click("#choices >> text=Skipped")
    person.settle()
    assert person.photos() == [grid[5]]


def test_finding_and_editing_classes(serve, visit):
    labeller, url = serve()
    begin(labeller)
    labeller.label(labeller.items[2:9], ["owl", *["cat"] * 6])
    person = visit(f"{url}#find")
    page = person.page
    page.click("#choices >> text=Look wrong")
    person.settle()
    assert person.photos()[0] == 2
    person.press("ArrowRight", "Enter")
    person.see("cat9", "#classes")
    person.press("ArrowRight", "l")
    person.see("Most alike")
    assert set(person.truths()[:15]) == {0}
    page.dblclick("#tile-1")
    person.see(".png", "#viewer")
    page.wait_for_function("() => document.querySelector('#viewer img').naturalWidth === 24")
    person.press("Escape")
    for tab in ("Unlike any", "Look-alikes"):
        page.click(f"#choices >> text={tab}")
        person.settle()
        assert "did not load" not in page.inner_text("#stage")
    page.click("#classes >> text=dog")
    person.settle()
    assert set(person.truths()) == {1}

    page.click("[aria-label='Edit dog']")
    person.press(*"owl", "Enter")
    person.see("merge them", "#editor")
    page.fill("#rename input", "wolf")
    person.press("Enter")
    page.click("[aria-label='Edit wolf']")
    page.select_option("#merge select", label="owl")
    page.click("#merge button")
    person.see("owl4", "#classes")
    page.click("[aria-label='Edit owl']")
    page.click("#delete button")
    person.see("9 of 90 labelled")
    page.click("#undo")
    person.see("13 of 90 labelled")
    assert labeller.classes == ["cat", "owl"]


def test_answers_that_wait_outlast_a_merge(serve, visit):
    labeller, url = serve()
    begin(labeller)
    person = visit(url)
    page, grid, kinds = person.page, person.photos(), person.truths()
    person.press("ArrowRight", "3")
    person.go("Check")
    drawn = person.photos()
    page.click("#tile-0")
    person.press("2")
    page.click("[aria-label='Edit dog']")
    page.select_option("#merge select", label="owl")
    page.click("#merge button")
    person.see("owl", "#tile-0")
    person.go("Label")
    assert person.photos() == grid
    person.confirm()
    expected = ["owl", *(["cat", "owl", "owl"][kind] for kind in kinds[1:])]
    assert [labeller.labels[labeller.items[photo]] for photo in grid] == expected
    person.go("Check")
    person.confirm()
    assert labeller.labels[labeller.items[drawn[0]]] == "owl"


def test_several_labels_on_a_tablet(serve, visit):
    labeller, url = serve(multi_label=True)
    begin(labeller)
    person = visit(url, viewport={"width": 768, "height": 1024}, has_touch=True, color_scheme="dark")
    page, items = person.page, [labeller.items[photo] for photo in person.photos()]
    for selector in ("#tile-0", "#tile-1", "#classes >> text=owl", "#tile-0", "#none"):
        page.tap(selector)
    person.confirm()
    assert [labeller.labels[item] for item in items[:2]] == ["cat|owl", ""]
    assert page.evaluate("document.documentElement.scrollWidth") == 768
    page.set_viewport_size({"width": 768, "height": 700})
    person.press(" ")
    person.see("The model thinks")
    assert is_inside(page.locator(".paging button").last, page.locator("#viewer"))


def test_names_stay_text(serve, visit, photos):
    names = ["<img src=x onerror=alert(1)>", "=1+1 {{7*7}} \"'&", "猫 قطة 🐈" + "W" * 180]
    (photos / "0-0.png").rename(photos / "0-!<b onclick=alert(1)>.png")
    (photos / "<i>broken.png").write_bytes(b"")
    labeller, url = serve()
    begin(labeller, names)
    person = visit(f"{url}#find")
    assert person.page.locator("#classes .name").all_text_contents() == names
    person.page.evaluate("document.querySelector('#board').scrollTop = 1e9")
    chip = person.page.locator(".chip.guess", has_text="WWW").last
    assert chip.evaluate("chip => chip.scrollWidth <= chip.clientWidth")  # so its question mark is seen
    person.page.evaluate("document.querySelector('#board').scrollTop = 0")
    person.press("ArrowRight", " ")
    person.see("<b onclick=alert(1)>.png", "#viewer")
    person.press("Escape")
    person.go("Finish")
    person.see("<i>broken.png")
    assert person.page.locator("img[src=x], b[onclick], i").count() == 0
    assert person.page.evaluate("document.documentElement.scrollWidth") == 1280


def test_only_the_photos_in_view_are_drawn(serve, visit):
    images = np.random.default_rng(0).integers(0, 256, (5000, 2, 2, 3), np.uint8)
    person = visit(f"{serve(images)[1]}#find")
    person.page.evaluate("document.querySelector('#board').scrollTop = 1e9")
    person.page.wait_for_function("() => document.querySelector('#tile-4999 img')?.naturalWidth")
    assert len(person.photos()) < 100
