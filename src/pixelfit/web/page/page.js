// The open screen: loading it, and keeping its heading and its buttons in step with it.

import { makeAnswers } from "./answers.js";
import { Board } from "./board.js";
import { pickClass } from "./classes.js";
import { $, counted, fill, make, warn } from "./dom.js";
import { drawFinish, FINISH, startJob } from "./finish.js";
import { answerOf, followMerge, paint, SKIP } from "./photos.js";
import { makeScreens } from "./screens.js";
import { call, project, showSaved, updateEstimate } from "./server.js";
import { makeViewer } from "./viewer.js";

export const STEPS = ["start", "label", "find", "check", "finish"];
const GLANCE_MILLISECONDS = 400; // a new grid cannot be confirmed sooner, so a double press saves nothing unseen
const SLOW_MILLISECONDS = 500; // after this, a screen that is still loading says so
const REGROUP_GROWTH = 4; // groups are made again once this many times as many photos are ready

export class Page {
  screen = FINISH;
  sections = [];
  busy = false;
  byKeyboard = false;
  board = new Board(paint, () => this.#selectionChanged());
  screens = makeScreens(this);
  answers = makeAnswers(this);
  viewer = makeViewer(this);
  #waiting = new Map(); // by step, a grid that was left with answers to confirm
  #isFresh = false;
  #opening = 0;

  goToStep(step) {
    const left = this.#waiting.get(step);
    if (step === this.screen.step && this.#hasDrafts()) return this.board.focus();
    if (left && !left.screen.isConfirmed) return this.open(left.screen, left.sections);
    if (step === "finish") return this.open(FINISH);
    const { ready, embedding } = project.status;
    const isTooSoon = embedding && !ready && ["start", "label"].includes(step);
    return this.open(isTooSoon ? this.screens.firstLook(step) : this.screens[step]());
  }

  turn(by) {
    const step = STEPS[STEPS.indexOf(this.screen.step) + by];
    if (step) this.goToStep(step);
  }

  /** Show a screen with these sections, or else with new ones from the server. */
  async open(screen, sections) {
    const opening = ++this.#opening;
    if (this.#hasDrafts())
      this.#waiting.set(this.screen.step, { screen: this.screen, sections: this.sections });
    this.#waiting.delete(screen.step);
    const staysInPlace = screen.waits && screen.step === this.screen.step;
    this.screen = screen;
    if (!staysInPlace) this.#show([]);
    this.#drawHeading();
    this.#setBusy(true);
    const slow = setTimeout(
      () => opening === this.#opening && this.#showEmpty(make("span.spinner")),
      SLOW_MILLISECONDS,
    );
    let [shown, fault] = [sections, null];
    try {
      if (!shown) screen.readyAt = project.status.ready;
      shown ??= screen.arrange?.(screen.request && (await call("board", screen.request))) ?? [];
    } catch (error) {
      [shown, fault] = [[], error];
    }
    clearTimeout(slow);
    if (opening !== this.#opening) return;
    this.#show(shown);
    this.#isFresh = Boolean(screen.waits);
    setTimeout(() => this.#ripen(opening), GLANCE_MILLISECONDS);
    this.#setBusy(false);
    if (screen === FINISH) $("#train").focus();
    else if (!this.board.photos.length) this.#explainEmpty(fault);
    else if (screen.blind && this.byKeyboard) this.board.goTo(0);
    else if (screen.isStandIn) this.statusChanged(); // the wait may have ended while it loaded
    updateEstimate();
  }

  reload() {
    return this.open({ ...this.screen, history: null, isTouched: false });
  }

  /** A class has been merged `into` another, or deleted. Answers that wait for Enter are kept. */
  classRemoved(number, into) {
    const open = this.#hasDrafts() ? [this] : [];
    for (const { sections } of [...open, ...this.#waiting.values()]) {
      for (const photo of sections.flatMap((section) => section.photos)) followMerge(photo, number, into);
    }
    if (open.length) this.open(this.screen, this.sections).then(() => this.redraw());
    else if (this.screen.request) this.reload();
    else this.goToStep(this.screen.step);
  }

  async whileBusy(work) {
    this.#setBusy(true);
    await work();
    this.#setBusy(false);
  }

  /** The project has changed. A screen that was made of few photos is made again, unless it is in use. */
  statusChanged() {
    const { ready, embedding } = project.status;
    const { screen } = this;
    const isStale = screen.request && screen.readyAt < ready && !screen.blind && screen.step !== "find";
    const isOutgrown = screen.step === "start" && (!embedding || ready >= REGROUP_GROWTH * screen.readyAt);
    const wouldHelp = screen.isStandIn ? ready || !embedding : isStale && (!screen.readyAt || isOutgrown);
    const isScrolled = this.board.element.scrollTop && !screen.isStandIn;
    const isInUse = screen.isTouched || this.board.selection.size || $("dialog[open]") || isScrolled;
    if (wouldHelp && !isInUse && !this.busy) this.goToStep(screen.step);
    else if (screen === FINISH) drawFinish();
    this.board.repaint(this.screen.step === "label");
    this.#drawActions();
  }

  redraw() {
    this.board.repaint();
    if (this.screen.waits && !this.busy && !this.board.photos.some((photo) => photo.failed)) {
      showSaved(this.#hasDrafts() ? "Not confirmed yet" : "Saved");
    }
    this.#selectionChanged();
  }

  select(section) {
    this.board.selectSection(section);
    this.board.focus();
  }

  /** Ask for the class of the selection. With a `section` in which nothing is selected, of all of that. */
  name(section) {
    if (section && !this.board.selected.some((photo) => section.photos.includes(photo))) this.select(section);
    const count = this.board.selection.size;
    const chosen = (number) => {
      if (count) this.answers.giveClass(number);
      if (!$("#viewer").open) this.board.focus();
    };
    pickClass(count ? `Class of ${counted(count, "photo")}` : "New class", chosen);
  }

  get hasUnsavedWork() {
    return this.#hasDrafts() || this.#waiting.size > 0;
  }

  #hasDrafts() {
    return (
      Boolean(this.screen.waits) && !this.screen.isConfirmed && this.board.photos.some((photo) => photo.draft)
    );
  }

  #show(sections) {
    this.sections = sections;
    $("#empty").hidden = true;
    this.board.show(sections, this.screen.mode ?? "full");
    this.board.focus();
  }

  #ripen(opening) {
    if (opening === this.#opening) this.#isFresh = false;
    this.#drawActions();
  }

  #setBusy(busy) {
    this.busy = busy;
    this.board.element.ariaBusy = busy;
    this.#drawActions();
  }

  #showEmpty(...contents) {
    fill($("#empty"), ...contents);
    $("#empty").hidden = false;
  }

  #explainEmpty(fault) {
    const { embedding, embeddingError } = project.status;
    const say = ([title, text], ...more) =>
      this.#showEmpty(make("h2", {}, title), make("p", {}, text), ...more);
    const retry = (onclick) => make("button", { onclick }, "Try again");
    if (fault)
      say(
        ["That did not load", fault.message],
        retry(() => this.reload().then(() => warn(""))),
      );
    else if (embeddingError)
      say(
        ["The photos could not be embedded", embeddingError],
        retry(() => startJob("rescan")),
      );
    else if (embedding)
      say(["Still looking at the photos", "There will be more here in a moment."], make("span.spinner"));
    else say(this.screen.empty);
  }

  #drawHeading() {
    const { step, title, advice, choices } = this.screen;
    history.replaceState(null, "", `#${step}`);
    for (const link of $("#steps").children) link.ariaCurrent = link.hash === `#${step}` ? "step" : null;
    $("#heading h1").textContent = title;
    $("#heading p").textContent = advice;
    fill($("#choices"), choices?.() ?? []);
    $("#choices").classList.toggle("wide", step === "find");
    $("#finish").hidden = step !== "finish";
    $("#board").hidden = $("#actions").hidden = step === "finish";
    if (step === "finish") drawFinish();
  }

  #selectionChanged() {
    this.#drawActions();
    this.viewer.update();
  }

  #drawActions() {
    const { screen, board, answers } = this;
    const count = board.selection.size;
    const { multiLabel, classes } = project.status;
    const offered = {
      enlarge: true,
      like: !screen.blind,
      none: multiLabel,
      unlabel: !screen.waits && board.selected.some((photo) => photo.label || photo.draft || photo.skipped),
      skip: true,
    };
    for (const [id, isOffered] of Object.entries(offered)) $(`#${id}`).hidden = !(isOffered && count);
    $("#undo").disabled = !answers.canStepBack(false);
    $("#redo").disabled = !answers.canStepBack(true);
    const [text, isPossible] = this.mainAction;
    $("#confirm span").textContent = text;
    $("#confirm").disabled = this.busy || !isPossible;
    const how = classes.length ? "Click a class, or press its number." : "Press C to name them.";
    const selected = [`${counted(count, "photo")} selected. `, make("span.how", {}, how)];
    fill($("#hint"), count ? selected : "Click or drag to select photos, or use the arrow keys.");
  }

  /** What Enter does: its words, whether it can be done now, and the function that does it. */
  get mainAction() {
    const { screen, board, answers } = this;
    if (screen.waits) {
      const given = board.photos.map(answerOf).filter(Boolean);
      const isSeen = !this.#isFresh || Boolean(screen.isTouched);
      const count = given.filter((answer) => answer !== SKIP).length;
      return [`Confirm ${counted(count, "label")}`, given.length > 0 && isSeen, answers.confirm];
    }
    if (screen.step === "find") {
      const count = answers.acceptable().length;
      return [count > 1 ? `Accept ${count} guesses` : "Accept the guess", count > 0, answers.accept];
    }
    if (board.selection.size) return ["Name…", true, () => this.name()];
    if (screen.isStandIn) return ["Go on", project.status.ready > 0, () => this.goToStep(screen.step)];
    const named = project.status.classes.filter((one) => one.count).length;
    return [
      named < 2 ? "Name two classes to go on" : "Go on to Label",
      named > 1,
      () => this.goToStep("label"),
    ];
  }
}
