// Classes: their colours and keys, their list, and the dialogs that pick and edit one.

import { $, counted, fill, make, number } from "./dom.js";
import { project, save } from "./server.js";

const GOLDEN_ANGLE = 137.5; // hues that are this far apart in turn never bunch up
export const KEYS = "1234567890";

export const classOf = (wanted) => project.status.classes.find((one) => one.number === wanted);

export function coloured(element, classNumber) {
  element.style.setProperty("--hue", (255 + GOLDEN_ANGLE * classNumber) % 360);
  return element;
}

/** A class's colour with its key on it, and its name. */
export function badge(one, tag = "span") {
  const key = KEYS[project.status.classes.findIndex((other) => other.number === one.number)];
  return [
    coloured(make("span.swatch", { ariaHidden: true }, key), one.number),
    make(`${tag}.name`, { title: one.name }, one.name),
  ];
}

let listed = "";

/** `choose(number)` is called when a class is clicked, and `edited(change)` once one has been changed. */
export function listClasses(choose, edited) {
  if (listed === JSON.stringify(project.status.classes)) return;
  listed = JSON.stringify(project.status.classes);
  const row = (one) =>
    make(
      "li",
      {},
      make(
        "button.give",
        { onclick: () => choose(one.number) },
        badge(one),
        make("span.count", {}, number(one.count)),
      ),
      make(
        "button.edit",
        { ariaLabel: `Edit ${one.name}`, title: "Rename, merge or delete", onclick: () => edit(one, edited) },
        "⋯",
      ),
    );
  fill($("#classes"), project.status.classes.map(row));
}

/** Ask for a class by its name, and make it if it is new. `chosen(number)` is called unless it is cancelled. */
export function pickClass(title, chosen) {
  const [dialog, input, fault] = [$("#picker"), $("#picker input"), $("#picker .fault")];
  let [options, current] = [[], 0];

  async function take(option) {
    try {
      const picked = option.number ?? (await save("classes", { action: "add", name: option.name })).number;
      dialog.close();
      chosen(picked);
    } catch (error) {
      fault.textContent = error.message;
    }
  }

  function draw() {
    const row = (option, index) => {
      const contents =
        option.number === undefined ? make("span.name", {}, `+ New class “${option.name}”`) : badge(option);
      return make(
        "li",
        {},
        make(index === current ? "button.current" : "button", { onclick: () => take(option) }, contents),
      );
    };
    fill($("#picker ul"), options.map(row));
    $("#picker .current")?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    const name = input.value.trim();
    const startOf = (one) => one.name.toLowerCase().indexOf(name.toLowerCase());
    const isSame = (one) => one.name.toLowerCase() === name.toLowerCase();
    const matches = project.status.classes.filter((one) => startOf(one) >= 0);
    const startsWord = (one) => !/\p{L}/u.test(one.name[startOf(one) - 1] ?? "");
    matches.sort((a, b) => isSame(b) - isSame(a) || startsWord(b) - startsWord(a) || startOf(a) - startOf(b));
    options = !name || matches.some(isSame) ? matches : [...matches, { name }];
    // "ripe" is a new class beside "unripe", but "unr" is short for it.
    current = matches.length && !startsWord(matches[0]) ? matches.length : 0;
    fault.textContent = "";
    draw();
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !options.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return void take(options[current]);
    current = (current + step + options.length) % options.length;
    draw();
  };
  $("#picker h2").textContent = title;
  input.value = "";
  dialog.showModal();
  input.oninput();
}

function edit(one, edited) {
  const others = project.status.classes.filter((other) => other.number !== one.number);
  const fields = {
    rename: () => ({ name: $("#rename input").value }),
    merge: () => ({ into: Number($("#merge select").value) }),
    delete: () => ({}),
  };
  for (const [action, read] of Object.entries(fields)) {
    $(`#${action}`).onsubmit = async (event) => {
      event.preventDefault();
      try {
        const change = { action, number: one.number, ...read() };
        await save("classes", change);
        $("#editor").close();
        edited(change);
      } catch (error) {
        $("#editor .fault").textContent = error.message;
      }
    };
  }
  $("#rename input").value = one.name;
  fill(
    $("#merge select"),
    others.map((other) => make("option", { value: other.number }, other.name)),
  );
  $("#merge").hidden = !others.length;
  $("#delete p").textContent =
    `Deleting takes this label from ${counted(one.count, "photo")}. It can be undone.`;
  $("#editor .fault").textContent = "";
  $("#editor").showModal();
  $("#rename input").select();
}
