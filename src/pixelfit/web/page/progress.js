// How far the work has come, and how good the model is.

import { $, fill, make, meter, number, percent, range } from "./dom.js";
import { project } from "./server.js";

const figure = (big, rest, ...below) =>
  make("div", {}, make("p", {}, make("b", {}, big), ` ${rest}`), ...below);
const small = (text) => make("small", {}, text);

/** Two significant digits: no estimate here has more. */
const roughly = (count) => number(Number(count.toPrecision(2)));

export function drawProgress() {
  const { labelled, total, ready, embedding } = project.status;
  fill(
    $("#progress"),
    embedding &&
      make(
        "div",
        { id: "embedding" },
        small(`Looking at the photos: ${percent(ready / total)}`),
        meter(ready / total),
      ),
    figure(number(labelled), `of ${number(total)} labelled`, meter(labelled / total)),
    project.estimate && quality(project.estimate),
  );
}

function quality({ accuracy, wrong, expectedWrong, answered, unanswered, revised }) {
  const rest = wrong
    ? figure(
        `≈ ${roughly(wrong.estimate)}`,
        "of the rest wrong",
        small(`Between ${number(Math.floor(wrong.low))} and ${number(Math.ceil(wrong.high))}.`),
      )
    : expectedWrong !== null &&
      figure(
        `≈ ${roughly(expectedWrong)}`,
        "of the rest wrong",
        small("By the model's own guess. Check measures it."),
      );
  const doubts = [
    unanswered && `${number(unanswered)} unanswered`,
    revised && `${number(revised)} changed later`,
  ].filter(Boolean);
  const widened = doubts.length ? ` Widened for ${doubts.join(" and ")}.` : "";
  const measured =
    accuracy &&
    figure(
      percent(accuracy.estimate),
      project.status.multiLabel ? "have every label right" : "right in the check",
      small(`${range(accuracy)}, from ${number(answered)} photos.${widened}`),
    );
  return [rest, measured];
}
