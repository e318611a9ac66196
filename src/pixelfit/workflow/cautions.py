"""What a reader of the figures should know, in whole sentences."""

from collections.abc import Iterator

import numpy as np

from pixelfit.classifiers.judging import share_right
from pixelfit.data.items import Origin
from pixelfit.model import Model
from pixelfit.report.contents import Scored, Tested
from pixelfit.runtime.text import counted, quoted
from pixelfit.selection.select import Choice
from pixelfit.selection.settings import SearchOptions

HOW_TO_MEASURE = (
    "label some items drawn at random without looking at a model's answers, and add them as DATA or --test. "
    "If a person has checked every label, say so with --checked."
)


def training_cautions(choice: Choice, scored: Scored, options: SearchOptions) -> tuple[str, ...]:
    """The most pressing come first."""
    notes = [
        *_about_origins(scored),
        *_about_recall(choice, scored, options),
        *_about_classes(choice, options),
    ]
    if duplicates := scored.grouping.duplicates:
        notes.append(
            f"Found {counted(len(duplicates), 'set')} of copies, and kept each in one fold."
            + (f" The labels disagree in {len(scored.conflicts):,} of them." if scored.conflicts else "")
        )
    notes += scored.grouping.notes
    if (filler := choice.model.filler) and len(filler.marked):
        names = [choice.model.columns[c] if choice.model.columns else str(c) for c in filler.marked]
        notes.append(
            "Blank cells and codes such as −9999 count as missing values, in the columns "
            f"{quoted(names, 10)}."
        )
    if choice.model.holds_training_rows:
        notes.append("A kNN model file holds its training rows: share it only where you would share those.")
    return tuple(notes)


def test_cautions(model: Model, test: Scored) -> tuple[str, ...]:
    """Name the classes that the test part has and the model lacks, and the labels that cannot be scored."""
    notes = []
    if test.assessment and (new := test.classes[len(model.classes) :]):
        notes.append(
            f"The model was never shown these test classes, which count as wrong: {quoted(new, 20)}."
        )
    named = test.items.label_names or model.class_names
    if missing := [name for name in model.class_names if name not in named]:
        notes.append(
            f"The test labels never mention {quoted(missing, 20)}, so no test item is taken to have them."
        )
    if test.items.origins is not None and (count := np.count_nonzero(test.items.origins != Origin.PERSON)):
        notes.append(
            f"Left out {counted(int(count), 'test item')} that a model labelled or picked, since those "
            "cannot measure an accuracy. If a person has checked every label, say so with --checked."
        )
    return tuple(notes)


def leak_caution(test: Tested) -> str | None:
    """Count the test items that training gave away, and give the figure without them."""
    if not test.overlap.reasons:
        return None
    found = "; ".join(f"{int(flags.sum()):,} {reason}" for reason, flags in test.overlap.reasons.items())
    if test.without_shared is None:
        rest = "That leaves none that is new, so the test figure says little about new items."
    else:
        rest = f"Without those, the test figure is {test.without_shared:.1%} rather than {test.figure:.1%}."
    return f"Of {counted(len(test.scored.items), 'test item')}, {found}. {rest}"


def _about_origins(scored: Scored) -> Iterator[str]:
    origins = scored.items.origins
    if scored.estimate is None:
        yield (
            "The accuracy is not measured: a model gave these labels or picked their items, so any figure "
            f"would only show how well it agrees with itself. To measure it, {HOW_TO_MEASURE}"
        )
    elif origins is not None and (count := np.count_nonzero(origins != Origin.PERSON)):
        by_model = int(np.count_nonzero(origins == Origin.MODEL))
        kinds = {
            "model-labelled": by_model,
            "that a person corrected or gave to items that a model picked": count - by_model,
        }
        listing = ", and ".join(f"{number:,} {kind}" for kind, number in kinds.items() if number)
        yield (
            f"{counted(int(count), 'label')} {'was' if count == 1 else 'were'} learnt from but not scored: "
            f"{listing}. The figures come from the other {len(scored.rows):,}. If a person has checked every "
            "label, say so with --checked."
        )


def _about_recall(choice: Choice, scored: Scored, options: SearchOptions) -> Iterator[str]:
    """What each threshold costs, beside the same candidate without any."""
    if scored.assessment is None or not options.recall:
        return
    judged = choice.targets.take(scored.rows)
    rule = judged.fit_rule(choice.scores, np.ones(judged.n_classes), {})
    plain, tilted = (
        judged.assess(scored.classes, scored.assessment.items, choice.scores, rule),
        scored.assessment,
    )
    before, after = (share_right(judged.marks(answers.predicted)) for answers in (plain, tilted))
    title = next(iter(judged.measures().values())).title
    for name, share in options.recall.items():
        changes = (
            f"{figure} from {plain.per_class[name][figure] or 0:.1%} to "
            f"{tilted.per_class[name][figure] or 0:.1%}"
            for figure in ("recall", "precision", "specificity")
        )
        yield (
            f"The threshold for finding {share:.0%} of {quoted([name])} moved its {', '.join(changes)}. "
            f"{title} went from {before:.1%} to {after:.1%}."
        )


def _about_classes(choice: Choice, options: SearchOptions) -> Iterator[str]:
    classes, folds = np.array(choice.model.class_names), options.folds
    sizes = choice.targets.take(choice.folds.learnt).class_sizes()
    if options.metric == "auto" and choice.metric != "accuracy":
        by = (
            "balanced accuracy"
            if choice.metric == "balanced"
            else "a figure between plain and balanced accuracy"
        )
        yield (
            f"The largest class is {sizes.max() / sizes[sizes > 0].min():,.0f} times the smallest, so the "
            f"rare classes were given more weight, and the model was chosen by {by}. --metric accuracy "
            "turns that off."
        )
    if not choice.folds.measured:
        return
    judged = choice.targets.take(choice.folds.rows)
    sizes, groups = judged.class_sizes(), judged.groups_in_class(choice.grouping.groups[choice.folds.rows])
    if few := classes[sizes < folds].tolist():
        yield f"Accuracy is not measured well for classes with fewer than {folds} items: {quoted(few, 20)}."
    if alike := classes[(groups < folds) & (sizes >= folds)].tolist():
        yield (
            f"Accuracy is not measured well for classes whose items fall into fewer than {folds} groups of "
            f"copies, bursts or look-alikes: {quoted(alike, 20)}. Add images taken at other times or places."
        )
