// The screens that show photos. Each says what to ask the server for, and how to arrange the reply.
//
// A screen that `waits` keeps answers as drafts until Enter. On the others, each is saved at once.

import { badge, classOf } from "./classes.js";
import { counted, make, number } from "./dom.js";
import { LANE_COLUMNS } from "./layout.js";
import { photosOf } from "./photos.js";
import { project } from "./server.js";

const GRID = 20; // photos that a person takes in at a glance
const IN_CLUSTER = 2 * LANE_COLUMNS;

/** `page` has `open(screen)`, and `name(section)` and `select(section)` for the buttons of a heading. */
export function makeScreens(page) {
  const heading = (title, note) => [make("h2.name", {}, title), make("span.note", {}, note)];
  const plain = (title, photos) => ({ photos, header: () => heading(title, number(photos.length)) });
  const tab = (text, isCurrent, screen) =>
    make(isCurrent ? "button.current" : "button", { onclick: () => page.open(screen()) }, text);

  /** A section whose photos can be selected, or given a class, all at once. */
  function group(title, note, photos, more) {
    const section = {
      photos,
      header: () => [
        ...heading(title, note),
        more && make("button.plain", { onclick: () => page.open(more()) }, "See more"),
        make("button.plain", { onclick: () => page.select(section) }, "Select"),
        make("button.name-these", { onclick: () => page.name(section) }, "Name…"),
      ],
    };
    return section;
  }

  const withoutGuesses = (found) =>
    photosOf(found).map((photo) => Object.assign(photo, { guessIsHidden: true }));

  const start = (count = 12) => ({
    step: "start",
    title: "Name what you see",
    advice: "These are groups of similar photos. Name a group, or select part of one and name that.",
    mode: "lanes",
    request: { kind: "clusters", count },
    choices: () => [12, 24, 48].map((other) => tab(`${other} groups`, other === count, () => start(other))),
    arrange(reply) {
      this.sections = reply.map((found, index) => {
        const [title, photos] = [`Group ${index + 1}`, withoutGuesses(found)];
        const more = photos.length > IN_CLUSTER && (() => cluster(title, photos, this));
        const note = more ? `${IN_CLUSTER} of ${number(found.size)}` : counted(found.size, "photo");
        return group(title, note, photos.slice(0, IN_CLUSTER), more);
      });
      return this.sections;
    },
    empty: ["Every photo has a label", "There is nothing left to group."],
  });

  const cluster = (title, photos, parent) => ({
    step: "start",
    title,
    advice: "The most typical photos come first. Select those that belong together, and name them.",
    choices: () => [make("button", { onclick: () => page.open(parent, parent.sections) }, "← All groups")],
    arrange: () => [group(title, counted(photos.length, "photo"), photos)],
  });

  /** Shown in place of a step's screen until the first photos are embedded. */
  const firstLook = (step) => ({
    step,
    title: "Looking at your photos",
    advice: `${step === "start" ? "Groups of similar ones" : "Those most worth labelling"} will appear in a moment.`,
    mode: "full",
    isStandIn: true,
    request: { kind: "all" },
    arrange: ([found]) => [plain("Your photos", photosOf(found))],
    empty: FINDS.all.empty,
  });

  const label = () => ({
    step: "label",
    title: "Fix what is wrong, then confirm",
    advice: "These photos teach the model most. They are arranged by its guess.",
    mode: "fit",
    waits: true,
    request: { kind: "suggestions", count: GRID },
    arrange([found]) {
      const photos = photosOf(found).map((photo) => Object.assign(photo, { proposed: photo.guess }));
      if (!photos[0]?.guess) return [plain("No guesses until two classes have a photo", photos)];
      if (project.status.multiLabel) {
        return [
          plain(
            "Giving a class adds it, or takes it away",
            photos.sort((a, b) => `${a.guess}`.localeCompare(`${b.guess}`)),
          ),
        ];
      }
      for (const photo of photos) photo.guessIsHidden = true; // its heading says it
      return project.status.classes.map((one) => {
        const own = photos.filter((photo) => photo.guess[0] === one.number);
        const gone = () => heading("This class has gone", "");
        return {
          photos: own,
          header: () => (classOf(one.number) ? badge(classOf(one.number), "h2") : gone()),
        };
      });
    },
    empty: ["Nothing left to label", "Every photo is labelled, skipped, or waiting in the check."],
  });

  const check = () => ({
    step: "check",
    title: "Check the model on random photos",
    advice: "Its guess is hidden, so that your answers can measure it. About 100 give a useful figure.",
    mode: "fit",
    waits: true,
    blind: true,
    request: { kind: "check", count: GRID },
    arrange: ([found]) => [plain("Drawn at random, perhaps some that you have seen", photosOf(found))],
    empty: ["Every photo has been checked", "There are none left to draw."],
  });

  const FINDS = {
    all: {
      tab: "All",
      title: "All photos",
      advice: "Your labels are in colour. The model's guesses end in a question mark.",
      arrange: ([found]) => [plain("In the order of their files", photosOf(found))],
      empty: ["No photos", "None of the files could be read."],
    },
    suspects: {
      tab: "Look wrong",
      title: "Labels that look wrong",
      advice: "A model of all your other labels disagrees with these. Often it is you who are right.",
      arrange: ([found]) => [
        plain(
          "The most doubtful first",
          photosOf(found).map((photo) => ({ ...photo, disputed: true })),
        ),
      ],
      empty: ["No label looks wrong", "The model agrees with every label that it can judge."],
    },
    unlike: {
      tab: "Unlike any",
      title: "Like nothing labelled so far",
      advice: "If a class is still missing, it is likely to be here.",
      mode: "lanes",
      arrange: (reply) =>
        reply.map((found, index) =>
          group(`Group ${index + 1}`, "", withoutGuesses(found).slice(0, IN_CLUSTER)),
        ),
      empty: ["Nothing to compare yet", "This needs some photos with a label, and some without."],
    },
    lookalikes: {
      tab: "Look-alikes",
      title: "Look-alikes",
      advice: "Copies, and shots of one scene. Label each set in one go.",
      mode: "flow",
      arrange: (reply) =>
        reply.map((found) => group("", counted(found.photos.length, "photo"), photosOf(found))),
      empty: ["No look-alikes", "No two photos are copies, or seem to show one scene."],
    },
    skipped: {
      tab: "Skipped",
      title: "Skipped photos",
      advice: "They are never suggested again, but you can label them here.",
      arrange: ([found]) => [plain("Skipped", photosOf(found))],
      empty: ["Nothing is skipped", "Press S on a photo that you cannot label, and it will wait here."],
    },
  };

  function finding(request, details) {
    const choices = () => {
      const options = project.status.classes.map((one) => make("option", { value: one.number }, one.name));
      const onchange = (event) => page.open(inClass(Number(event.target.value)));
      const prompt = make("option", { value: "", disabled: true }, "By class");
      const select = make(
        request.kind === "class" ? "select.current" : "select",
        { ariaLabel: "By class", onchange },
        prompt,
        options,
      );
      select.value = request.number ?? "";
      const tabs = Object.entries(FINDS).map(([kind, one]) =>
        tab(one.tab, kind === request.kind, () => find(kind)),
      );
      return [tabs[0], select, ...tabs.slice(1)];
    };
    return { step: "find", request, choices, ...details };
  }

  const find = (kind = "all") => finding({ kind }, FINDS[kind]);

  const inClass = (classNumber) =>
    finding(
      { kind: "class", number: classNumber },
      {
        title: classOf(classNumber).name,
        advice: "The least sure come first, so any mistakes are near the top.",
        arrange: ([guessed, own]) => [
          plain("The model's guesses", photosOf(guessed)),
          plain("Labelled by you", photosOf(own)),
        ],
        empty: ["No photos in this class yet", "Label one, then use “More like this” to gather others."],
      },
    );

  const like = (photos) =>
    finding(
      { kind: "similar", photos: photos.map((photo) => photo.number) },
      {
        title: "More like this",
        advice: "The nearest come first. It is the quick way to gather a rare class.",
        arrange: ([examples, found]) => [
          plain("You chose", photosOf(examples)),
          plain("Most alike", photosOf(found)),
        ],
      },
    );

  return { start, firstLook, label, check, find, inClass, like };
}
