// Giving photos their labels, saving them, and taking that back.

import { counted, toast } from "./dom.js";
import { answerOf, existing, SKIP } from "./photos.js";
import { inTurn, project, save, updateEstimate } from "./server.js";

/** `page` has the `board`, the open `screen` and its `sections`, `open(screen, sections)` and `redraw()`. */
export function makeAnswers(page) {
  const { board } = page;
  const confirmed = new Map(); // grids that Enter saved, by their place among this tab's steps

  /** Edits to a grid that waits for Enter are undone here. Saved steps are undone by the server. */
  const history = () => {
    page.screen.history ??= { undo: [], redo: [] };
    return page.screen.history;
  };

  function setDrafts(drafts) {
    const before = drafts.map(([photo]) => [photo, photo.draft]);
    for (const [photo, draft] of drafts) photo.draft = draft;
    page.redraw();
    return before;
  }

  /** Give each photo `answer(photo)`: a label, SKIP, or null to take its label away. */
  function give(photos, answer) {
    if (!photos.length) return toast("Select some photos first.");
    page.screen.isTouched = true;
    const answers = photos.map((photo) => [photo, answer(photo)]);
    if (!page.screen.waits) {
      setDrafts(answers);
      return inTurn(() => send(answers, false).then(updateEstimate));
    }
    history().undo.push(setDrafts(answers));
    history().redo.length = 0;
  }

  async function send(answers, blind) {
    const wire = ([photo, answer]) => ({
      photo: photo.number,
      was: photo.label,
      ...(answer === SKIP ? { skip: true } : { classes: answer }),
    });
    let reply;
    try {
      reply = await save("label", { blind, answers: answers.map(wire) });
    } finally {
      for (const [photo] of answers) photo.failed = !reply;
      if (reply) settle(answers, reply.kept, blind);
      page.redraw();
    }
    return reply;
  }

  function settle(answers, kept, blind) {
    for (const [photo, answer] of answers) {
      photo.skipped = answer === SKIP;
      if (photo.number in kept) photo.label = blind ? null : kept[photo.number];
      else if (answer !== SKIP) photo.label = answer;
      if (!page.screen.waits && photo.draft === answer) photo.draft = undefined;
    }
    const count = Object.keys(kept).length;
    if (count) toast(`Another tab or step had already labelled ${count} of these. Its labels were kept.`);
  }

  /** After an answer, go on to the next photo if one was being done at a time. */
  function moveOn() {
    if (board.selection.size === 1 && page.byKeyboard && board.photos[board.cursor + 1])
      board.goTo(board.cursor + 1);
    else board.select([]);
  }

  function giveClass(number) {
    const photos = board.selected;
    if (!project.status.multiLabel) {
      give(photos, () => [number]);
      return moveOn();
    }
    const shown = (photo) => photo.label ?? (photo.guessIsHidden ? null : photo.guess);
    const current = (photo) => existing(Array.isArray(photo.draft) ? photo.draft : shown(photo)) ?? [];
    const allHaveIt = photos.every((photo) => current(photo).includes(number));
    const others = (photo) => current(photo).filter((other) => other !== number);
    give(photos, (photo) => (allHaveIt ? others(photo) : [...others(photo), number].sort((a, b) => a - b)));
  }

  function giveAll(answer) {
    give(board.selected, () => answer);
    moveOn();
  }

  /** Save the whole grid, and draw the next. */
  function confirm() {
    const { screen, sections } = page;
    const answers = board.photos.map((photo) => [photo, answerOf(photo)]).filter(([, answer]) => answer);
    if (!screen.blind && board.scrollToUnseen())
      return toast("Here is the rest. Confirm again to save them all.");
    return page.whileBusy(() =>
      inTurn(async () => {
        const reply = await send(answers, Boolean(screen.blind));
        if (reply.changed) confirmed.set(reply.status.steps[0], { screen, sections, answers });
        screen.isConfirmed = true;
        if (page.screen === screen)
          await page.open({ ...screen, history: null, isTouched: false, isConfirmed: false });
      }),
    );
  }

  /** The selected photos whose guess could be made their label. */
  const acceptable = () =>
    board.selected.filter(
      (photo) => !photo.guessIsHidden && existing(photo.guess) && (!photo.label || photo.disputed),
    );

  function accept() {
    give(acceptable(), (photo) => existing(photo.guess));
    moveOn();
  }

  function stepBack(redo) {
    const [from, to] = redo ? [history().redo, history().undo] : [history().undo, history().redo];
    if (from.length) return to.push(setDrafts(from.pop()));
    return inTurn(async () => {
      const { steps } = project.status;
      if (!steps[Number(redo)])
        return toast(redo ? "There is nothing to redo." : "There is nothing to undo.");
      const grid = !redo && confirmed.get(steps[0]);
      const reply = await save("undo", { redo });
      const changed = Object.keys(reply.labels).map(Number);
      const done = `${redo ? "Redone" : "Undone"}${changed.length ? `, for ${counted(changed.length, "photo")}` : ""}.`;
      toast(reply.whole ? done : `${done} What another tab has changed since was kept.`);
      const isThatGrid =
        grid &&
        changed.length &&
        changed.every((number) => grid.answers.some(([photo]) => photo.number === number));
      const photos = isThatGrid ? grid.answers.map(([photo]) => photo) : board.photos;
      for (const photo of photos.filter(({ number }) => number in reply.labels)) {
        Object.assign(photo, {
          label: isThatGrid && grid.screen.blind ? null : reply.labels[photo.number],
          skipped: false,
        });
      }
      if (isThatGrid) await page.open(Object.assign(grid.screen, { isConfirmed: false }), grid.sections);
      else if (page.screen.waits) await page.open({ ...page.screen, history: null });
      page.redraw();
      updateEstimate();
    });
  }

  const canStepBack = (redo) =>
    Boolean(history()[redo ? "redo" : "undo"].length || project.status.steps[Number(redo)]);

  return { giveClass, giveAll, confirm, acceptable, accept, stepBack, canStepBack };
}
