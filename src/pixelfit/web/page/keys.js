// The keyboard. One table both runs the keys and lists them.

import { KEYS } from "./classes.js";
import { $, fill, make } from "./dom.js";
import { project } from "./server.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export function listenToKeys(page, answers, viewer) {
  const { board } = page;
  const press = (selector) => () => $(selector).hidden || $(selector).click();
  const giveKey = (key) => {
    const one = project.status.classes[KEYS.indexOf(key)];
    if (one) answers.giveClass(one.number);
  };
  // What the list shows, what it says, and the action of each key.
  const table = [
    [
      "← ↑ ↓ →",
      "Move. With Shift, select on the way",
      Object.entries(ARROWS).map(([key, [across, down]]) => [
        key,
        (event) => board.move(across, down, event.shiftKey),
      ]),
    ],
    ["A", "Select this group, then the next", [["a", () => board.selectNextSection()]]],
    [
      "Ctrl A",
      "Select all. Esc selects none",
      [
        ["Control a", () => board.selectAll()],
        ["Escape", () => board.select([])],
      ],
    ],
    ["1 … 9 0", "Give one of the first ten classes", [...KEYS].map((key) => [key, () => giveKey(key)])],
    ["C", "Give any class by its name, or a new one", [["c", press("#new-class")]]],
    ["Enter", "Confirm the grid, or accept the selected guesses", [["Enter", press("#confirm")]]],
    ["S", "Skip", [["s", press("#skip")]]],
    ["X", "None of the labels apply, where a photo may have several", [["x", press("#none")]]],
    [
      "⌫",
      "Remove the label",
      [
        ["Backspace", press("#unlabel")],
        ["Delete", press("#unlabel")],
      ],
    ],
    [
      "Space",
      "Large view. H shows its heat map",
      [
        [" ", viewer.open],
        ["h", viewer.toggleHeat],
      ],
    ],
    ["L", "Find more like the selected photos", [["l", press("#like")]]],
    [
      "Z",
      "Undo. With Shift, redo",
      ["z", "Control z"].map((key) => [key, (event) => answers.stepBack(event.shiftKey)]),
    ],
    [
      "P N",
      "The previous step, or the next",
      [
        ["p", () => page.turn(-1)],
        ["n", () => page.turn(1)],
      ],
    ],
    ["?", "This list", [["?", press("#show-keys")]]],
  ];
  const actions = new Map(table.flatMap((row) => row[2]));
  const caps = (keys) => keys.split(" ").map((key) => (key === "…" ? key : make("kbd", {}, key)));
  fill(
    $("#keys dl"),
    table.flatMap(([keys, text]) => [make("dt", {}, caps(keys)), make("dd", {}, text)]),
  );

  document.addEventListener("keydown", (event) => {
    // By its place, since on some keyboards a digit needs Shift.
    const digit = /^Digit(\d)$/.exec(event.code)?.[1];
    const plainKey = digit ?? (event.key.length === 1 ? event.key.toLowerCase() : event.key);
    const key = event.ctrlKey || event.metaKey ? `Control ${plainKey}` : plainKey;
    const inViewer = $("#viewer").open && ["Enter", "Escape", "a", "Control a", "p", "n"].includes(key);
    const onControl = ["Enter", " "].includes(key) && event.target.closest("button, a");
    const elsewhere = event.target.closest("input, select") || $("dialog[open]:not(#viewer)");
    if (!actions.has(key) || event.altKey || inViewer || onControl || elsewhere) return;
    event.preventDefault();
    if ((event.repeat && !(key in ARROWS)) || (page.busy && !"pn".includes(key))) return;
    page.byKeyboard = true;
    actions.get(key)(event);
  });
  document.addEventListener("pointerdown", () => {
    page.byKeyboard = false;
  });
}
