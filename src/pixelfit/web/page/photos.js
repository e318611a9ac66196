// What the page knows of a photo, and how its tile shows that.
//
// `label` is the saved label and `guess` the model's: each a list of class numbers, or null. `draft` is an
// answer that is not saved yet: such a list, or SKIP. In a grid that waits for Enter, `proposed` is the label
// that Enter gives unless there is a draft.

import { classOf, coloured } from "./classes.js";
import { fill, make } from "./dom.js";
import { project } from "./server.js";

export const SKIP = "skip";

export const photosOf = (section) =>
  section.photos.map((number, place) => ({
    number,
    label: section.labels[place],
    guess: section.guesses[place],
  }));

export const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

/** A label without the classes that have been deleted since it was made. */
export function existing(label) {
  const left = label?.filter(classOf);
  return left && (left.length || project.status.multiLabel) ? left : null;
}

/** What confirming would save for a photo: a label, SKIP, or null if it has no answer. */
export const answerOf = (photo) => (photo.draft === SKIP ? SKIP : existing(photo.draft ?? photo.proposed));

/** If a photo's unsaved answer has a class that was merged `into` another, give it that one. */
export function followMerge(photo, number, into) {
  const answer = photo.draft ?? photo.proposed;
  if (into === undefined || !Array.isArray(answer) || !answer.includes(number)) return;
  photo.draft = [...new Set(answer.map((own) => (own === number ? into : own)))].sort((a, b) => a - b);
}

function chips(label, isGuess) {
  if (!label) return [];
  const mark = isGuess && "?"; // outside the name, so that it stays when a long one is cut short
  if (!label.length) return [make("span.chip.neutral", {}, "none", mark)];
  const chip = (name) => make(isGuess ? "span.chip.guess" : "span.chip", {}, make("bdi", {}, name), mark);
  return label.map((number) => coloured(chip(classOf(number).name), number));
}

export function chipsOf(photo) {
  const fault = photo.failed && make("span.chip.fault", {}, "not saved");
  if (photo.draft === SKIP || (photo.skipped && !photo.label))
    return [make("span.chip.neutral", {}, "skipped"), fault];
  if (photo.draft) return [...chips(existing(photo.draft)), fault];
  const [label, guess] = [existing(photo.label), existing(photo.guess)];
  const showsGuess = label ? photo.disputed && !isSame(label, guess) : !photo.guessIsHidden;
  return [...chips(label), ...chips(showsGuess ? guess : null, true), fault];
}

export function paint(tile, photo) {
  const isChanged =
    Array.isArray(photo.draft) && Boolean(photo.proposed) && !isSame(photo.draft, photo.proposed);
  fill(tile.lastChild, chipsOf(photo));
  tile.classList.toggle("skipped", photo.draft === SKIP || Boolean(photo.skipped && !photo.label));
  coloured(tile, (isChanged && photo.draft[0]) || 0).classList.toggle("changed", isChanged);
  tile.ariaLabel = `Photo ${photo.number + 1} ${tile.lastChild.textContent}`;
}
