// The large view of the photo under the cursor, with the model's probabilities and its heat map.

import { badge, classOf } from "./classes.js";
import { $, fill, make, meter, percent } from "./dom.js";
import { chipsOf } from "./photos.js";
import { call } from "./server.js";

export function makeViewer(page) {
  const { board } = page;
  const dialog = $("#viewer");
  let [shown, details, heat, heatClass] = [null, null, false, null];

  function open() {
    if (dialog.open) return dialog.close();
    if (!board.photos.length) return;
    board.goTo(Math.max(board.cursor, 0));
    shown = null;
    dialog.showModal();
    dialog.focus();
    update();
  }

  /** Follow the board's cursor. In the check, even a file's name could give its class away. */
  async function update() {
    const photo = board.photos[board.cursor];
    if (!dialog.open) return;
    if (!photo || !board.selection.size) return dialog.close();
    if (photo !== shown) {
      [shown, details, heatClass] = [photo, null, null];
      draw();
      const reply = page.screen.blind
        ? null
        : await call("details", { photo: photo.number }).catch(() => null);
      if (photo === shown) details = reply;
    }
    draw();
  }

  function toggleHeat() {
    if (!dialog.open) open();
    heat = !heat;
    draw();
  }

  function draw() {
    const likeliest = details?.likeliest.filter(([number]) => classOf(number)) ?? [];
    const hot = heat && details?.hasHeat ? (heatClass ?? likeliest[0]?.[0]) : undefined;
    const source = `photo/${shown.number}/${hot === undefined ? "large" : `heat/${hot}`}`;
    if ($("#viewer img").getAttribute("src") !== source) $("#viewer img").src = source;

    const chance = ([number, probability]) => {
      const onclick = () => {
        [heat, heatClass] = [true, number];
        draw();
      };
      const properties = { ariaPressed: number === hot, onclick };
      return make(
        "button.chance",
        properties,
        badge(classOf(number)),
        percent(probability),
        meter(probability),
      );
    };
    const step = (text, by) =>
      make(
        "button",
        { disabled: !board.photos[board.cursor + by], onclick: () => board.goTo(board.cursor + by) },
        text,
      );
    const hadFocus = $(".about").contains(document.activeElement);
    fill(
      $(".about"),
      make("h2", { title: details?.name ?? "" }, details?.name.split(/[/\\]/).pop() ?? "Photo"),
      make("div.chips", {}, chipsOf(shown)),
      page.screen.blind && make("p.quiet", {}, "The model's guess stays hidden in the check."),
      details?.hasHeat &&
        make(
          "button",
          { id: "heat", ariaPressed: heat, onclick: toggleHeat },
          "Heat map",
          make("kbd", {}, "H"),
        ),
      hot !== undefined && make("p.quiet", {}, `The bright parts speak for ${classOf(hot).name}.`),
      likeliest.length > 0 && make("p.quiet", {}, "The model thinks:"),
      likeliest.map(chance),
      make("div.paging", {}, step("← Previous", -1), step("Next →", 1)),
    );
    if (hadFocus) dialog.focus();
  }

  return { open, update, toggleHeat };
}
