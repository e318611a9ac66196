// The grid of photos, and which are selected. Only the tiles near the window exist as elements.

import { $, fill, make } from "./dom.js";
import { cardsBetween, layOut, tileBox, tilesBetween } from "./layout.js";

const OVERSCAN = 400; // pixels above and below the window whose tiles are made too

export class Board {
  element = $("#board");
  photos = [];
  selection = new Set(); // of indices into `photos`
  cursor = -1;
  anchor = -1; // where a Shift-selection starts
  #sections = [];
  #mode = "full";
  #cards = [];
  #tileElements = new Map();
  #cardElements = new Map();

  /** `paint(tile, photo)` draws a photo's labels. `onSelect()` is told when the selection changes. */
  constructor(paint, onSelect) {
    Object.assign(this, { paint, onSelect });
    this.element.addEventListener("scroll", () => this.#draw(), { passive: true });
    new ResizeObserver(() => this.#layOut()).observe(this.element);
  }

  /** Each section has `photos`, and `header()`, which makes the contents of its heading. */
  show(sections, mode) {
    this.#sections = sections.filter((section) => section.photos.length);
    this.#mode = mode;
    this.photos = this.#sections.flatMap((section) => section.photos);
    this.element.scrollTop = 0;
    this.#forget(this.#tileElements, new Set());
    [this.selection, this.cursor, this.anchor] = [new Set(), -1, -1];
    this.#layOut();
    this.onSelect();
  }

  get selected() {
    return [...this.selection].sort((a, b) => a - b).map((index) => this.photos[index]);
  }

  /** Draw again what is said of each photo, and with `headers` of each section. */
  repaint(headers = false) {
    for (const [index, tile] of this.#tileElements) this.#paintTile(tile, index);
    if (headers)
      for (const [card, element] of this.#cardElements) fill(element.firstChild, card.section.header());
  }

  focus() {
    $("#tiles").focus({ preventScroll: true });
  }

  select(indices, cursor = this.cursor, anchor = cursor) {
    [this.selection, this.cursor, this.anchor] = [new Set(indices), cursor, anchor];
    for (const [index, tile] of this.#tileElements) tile.ariaSelected = this.selection.has(index);
    $("#tiles").setAttribute("aria-activedescendant", `tile-${cursor}`);
    this.onSelect();
  }

  /** Select one photo, or with `extend` all from the anchor to it, and bring it into view. */
  goTo(index, extend = false) {
    if (!this.photos[index]) return;
    const anchor = extend && this.anchor >= 0 ? this.anchor : index;
    this.select(span(Math.min(anchor, index), Math.abs(anchor - index) + 1), index, anchor);
    this.#reveal(index);
  }

  selectAll() {
    this.select(span(0, this.photos.length));
  }

  selectSection(section) {
    const card = this.#cards.find((candidate) => candidate.section === section);
    this.select(span(card.first, card.count), card.first);
  }

  /** Select the cursor's section or, if that is selected already, the next one. */
  selectNextSection() {
    if (!this.photos.length) return;
    let card = this.#cardOf(Math.max(this.cursor, 0));
    if (span(card.first, card.count).every((index) => this.selection.has(index))) {
      card = this.#cardOf((card.first + card.count) % this.photos.length);
    }
    this.selectSection(card.section);
    this.#reveal(card.first);
  }

  /** Move the cursor along the photos, or to the nearest one above or below. */
  move(across, down, extend) {
    const { scrollTop, clientHeight } = this.element;
    if (!this.#tileElements.has(this.cursor)) {
      return this.goTo(this.tilesBetween(scrollTop + 40, scrollTop + clientHeight)[0]?.index);
    }
    if (!this.selection.size) return this.goTo(this.cursor);
    if (across) return this.goTo(this.cursor + across, extend);
    const from = tileBox(this.#cardOf(this.cursor), this.cursor);
    const distance = (box) => Math.abs(box.x - from.x) + 20 * Math.abs(box.y - from.y);
    const beyond = this.tilesBetween(from.y - OVERSCAN * 2, from.y + OVERSCAN * 2).filter(
      (box) => down * (box.y - from.y) > 1,
    );
    this.goTo(beyond.sort((a, b) => distance(a) - distance(b))[0]?.index, extend);
  }

  tilesBetween(top, bottom) {
    return tilesBetween(this.#cards, top, bottom);
  }

  /** Scroll on by a window if there are photos below it, and say whether there were. */
  scrollToUnseen() {
    const { scrollTop, clientHeight, scrollHeight } = this.element;
    const hidden = scrollHeight - scrollTop - clientHeight > 60;
    if (hidden) this.element.scrollTop += clientHeight - 60;
    return hidden;
  }

  #cardOf(index) {
    return this.#cards.findLast((card) => card.first <= index);
  }

  #reveal(index) {
    const box = tileBox(this.#cardOf(index), index);
    const lowest = box.y + box.height + 20 - this.element.clientHeight;
    this.element.scrollTop = Math.min(Math.max(this.element.scrollTop, lowest), box.y - 40);
    this.#draw();
  }

  #layOut() {
    const { cards, height } = layOut(
      this.#sections,
      this.#mode,
      this.element.clientWidth,
      this.element.clientHeight,
      this.element.classList.contains("captioned"),
    );
    this.#cards = cards;
    $("#cards").style.height = `${height}px`;
    this.#draw(true);
  }

  #draw(moved = false) {
    const top = this.element.scrollTop - OVERSCAN;
    const bottom = top + this.element.clientHeight + 2 * OVERSCAN;
    const cards = cardsBetween(this.#cards, top, bottom);
    this.#forget(this.#cardElements, new Set(cards));
    for (const card of cards.filter((candidate) => !this.#cardElements.has(candidate))) {
      const element = make("section.card", {}, make("header", {}, card.section.header()));
      this.#cardElements.set(card, $("#cards").appendChild(place(element, card)));
    }
    const boxes = this.tilesBetween(top, bottom);
    this.#forget(this.#tileElements, new Set(boxes.map((box) => box.index)));
    for (const box of boxes) {
      const tile = this.#tileElements.get(box.index);
      if (!tile)
        this.#tileElements.set(box.index, $("#tiles").appendChild(place(this.#makeTile(box.index), box)));
      else if (moved) place(tile, box);
    }
  }

  #forget(elements, wanted) {
    for (const [key, element] of elements) {
      if (wanted.has(key)) continue;
      element.querySelector("img")?.removeAttribute("src"); // so that the browser stops fetching it
      element.remove();
      elements.delete(key);
    }
  }

  #makeTile(index) {
    const { number } = this.photos[index];
    const image = make("img", { src: `photo/${number}/thumbnail`, alt: "", decoding: "async" });
    const tile = make("div.tile", { id: `tile-${index}`, role: "option" }, image, make("div.chips"));
    image.onerror = () => tile.classList.add("broken");
    Object.assign(tile.dataset, { index, photo: number });
    this.#paintTile(tile, index);
    return tile;
  }

  #paintTile(tile, index) {
    tile.ariaSelected = this.selection.has(index);
    this.paint(tile, this.photos[index]);
  }
}

const span = (first, count) => Array.from({ length: count }, (_, step) => first + step);

export function place(element, { x, y, width, height }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
  return element;
}
