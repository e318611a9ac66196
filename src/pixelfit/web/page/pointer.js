// Selecting with a mouse or a finger.

import { place } from "./board.js";
import { $ } from "./dom.js";

const LEAST_DRAG = 6; // pixels. A hand that moves less than this meant to click.

export function listenToPointer(board, enlarge) {
  const { element } = board;
  const indexAt = (event) => Number(event.target.closest(".tile")?.dataset.index ?? -1);
  let [drag, dragged, byTouch] = [null, false, false];

  function pointAt(event) {
    const { left, top } = element.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top + element.scrollTop };
  }

  element.addEventListener("pointerdown", (event) => {
    [dragged, byTouch] = [false, event.pointerType !== "mouse"];
    const from = pointAt(event);
    const onScrollbar = from.x >= element.clientWidth;
    if (byTouch || event.button || onScrollbar || event.target.closest("button")) return;
    drag = { from, before: event.shiftKey || event.ctrlKey || event.metaKey ? [...board.selection] : [] };
  });

  window.addEventListener("pointermove", (event) => {
    if (!drag) return;
    const [from, to] = [drag.from, pointAt(event)];
    const [width, height] = [Math.abs(to.x - from.x), Math.abs(to.y - from.y)];
    dragged ||= Math.max(width, height) >= LEAST_DRAG;
    if (!dragged) return;
    const [x, y] = [Math.min(from.x, to.x), Math.min(from.y, to.y)];
    place($("#marquee"), { x, y, width, height }).hidden = false;
    const inside = board
      .tilesBetween(y, y + height)
      .filter((box) => box.x < x + width && box.x + box.width > x && box.y + box.height > y)
      .map((box) => box.index);
    board.select([...drag.before, ...inside], inside[0]);
    const inWindow = to.y - element.scrollTop;
    element.scrollTop += (Math.min(inWindow, 0) + Math.max(inWindow - element.clientHeight, 0)) / 2;
  });

  window.addEventListener("pointerup", () => {
    drag = null;
    $("#marquee").hidden = true;
    if (dragged) board.focus();
  });

  element.addEventListener("click", (event) => {
    if (dragged || event.target.closest("button")) return;
    const index = indexAt(event);
    board.focus();
    if (index < 0) board.select([]);
    else if (event.ctrlKey || event.metaKey || byTouch) {
      const others = [...board.selection].filter((other) => other !== index);
      board.select(board.selection.has(index) ? others : [...others, index], index);
    } else if (event.shiftKey) board.goTo(index, true);
    else board.select([index], index);
  });

  element.addEventListener("dblclick", (event) => {
    if (indexAt(event) < 0) return;
    board.goTo(indexAt(event));
    enlarge();
  });
}
