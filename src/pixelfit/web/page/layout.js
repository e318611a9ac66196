// Where each card and tile goes. It is all arithmetic, so 100,000 photos cost no more than the few in view.

const MARGIN = 20; // around the board
const CARD_GAP = 12;
const PADDING = 8; // inside a card
const HEADER = 36; // as in board.css
const CAPTION = 40; // under a photo that may have several labels, which would otherwise hide it
const GAP = 6; // between tiles
const USUAL_TILE = 140;
const FITTED_TILES = { largest: 240, smallest: 100 };
const FITTED_ROWS = [1, 2, 3, 4, 5]; // taller cards can stand side by side, which often leaves less room unused
const ROW_COST = 6; // but their headings are cramped, so each further row must make the tiles this much larger
const NARROWEST_LANE = 360;
export const LANE_COLUMNS = 4;

/**
 * A card for each section, flowing like words in lines. In the mode "lanes" all are of one width. In "fit"
 * the tiles are as large as lets all be seen at once, so that nobody confirms a photo that they have not seen.
 */
export function layOut(sections, mode, width, height, captioned) {
  const flow = (...how) => flowed(sections, captioned ? CAPTION : 0, ...how);
  const room = width - 2 * MARGIN;
  const columnsOf = (tile) => Math.max(1, Math.round((room - 2 * PADDING + GAP) / (tile + GAP)));
  if (mode === "lanes") {
    const lanes = Math.max(1, Math.floor((room + CARD_GAP) / (NARROWEST_LANE + CARD_GAP)));
    return flow(room, (room + CARD_GAP) / lanes - CARD_GAP, LANE_COLUMNS, true);
  }
  if (mode !== "fit") return flow(room, room, columnsOf(USUAL_TILE), mode === "full");
  const largestWith = (rows) => {
    for (let tile = FITTED_TILES.largest; ; tile -= 4) {
      const columns = Math.max(1, Math.floor((room - 2 * PADDING + GAP) / (tile + GAP)));
      const layout = flow(room, widthOf(columns, tile), columns, false, rows);
      if (layout.height <= height) return { layout, merit: tile - ROW_COST * (rows - 1) };
      if (tile <= FITTED_TILES.smallest) return { layout, merit: -layout.height };
    }
  };
  return FITTED_ROWS.map(largestWith).sort((a, b) => b.merit - a.merit)[0].layout;
}

const widthOf = (columns, tile) => columns * (tile + GAP) - GAP + 2 * PADDING;

function flowed(sections, caption, room, widest, mostColumns, stretch, fewestRows = 1) {
  const tile = (widest - 2 * PADDING + GAP) / mostColumns - GAP;
  let [x, y, bottom, first] = [0, 2, 0, 0];
  const cards = sections.map((section) => {
    const count = section.photos.length;
    const columns = stretch
      ? mostColumns
      : Math.ceil(count / Math.max(fewestRows, Math.ceil(count / mostColumns)));
    const rows = Math.ceil(count / columns);
    const width = widthOf(columns, tile);
    if (x && x + width > room + 1) [x, y] = [0, bottom + CARD_GAP];
    const height = HEADER + rows * (tile + caption + GAP) - GAP + PADDING;
    const card = { section, first, count, columns, tile, caption, x: MARGIN + x, y, width, height };
    [x, bottom, first] = [x + width + CARD_GAP, Math.max(bottom, y + height), first + count];
    return card;
  });
  return { cards, height: bottom + CARD_GAP };
}

/** The box of the photo at `index` among all the board's photos, which must lie in `card`. */
export function tileBox(card, index) {
  const [place, pitch] = [index - card.first, card.tile + GAP];
  const [x, y] = [(place % card.columns) * pitch, Math.floor(place / card.columns) * (pitch + card.caption)];
  return {
    index,
    x: card.x + PADDING + x,
    y: card.y + HEADER + y,
    width: card.tile,
    height: card.tile + card.caption,
  };
}

export const cardsBetween = (cards, top, bottom) =>
  cards.filter((card) => card.y <= bottom && card.y + card.height >= top);

export function tilesBetween(cards, top, bottom) {
  return cardsBetween(cards, top, bottom).flatMap((card) => {
    const rowAt = (y) => Math.floor((y - card.y - HEADER) / (card.tile + card.caption + GAP));
    const start = Math.max(0, rowAt(top) * card.columns);
    const end = Math.min(card.count, (rowAt(bottom) + 1) * card.columns);
    return Array.from({ length: Math.max(0, end - start) }, (_, step) =>
      tileBox(card, card.first + start + step),
    );
  });
}
