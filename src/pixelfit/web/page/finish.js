// The last screen: train, read the report, sort the photos, export the model.

import { $, counted, fill, make, number, percent, range } from "./dom.js";
import { call, inTurn, project, watch } from "./server.js";

const FEWEST_CHECKED = 10; // as `train` needs to state an accuracy

export const FINISH = {
  step: "finish",
  title: "Take the results",
  advice: "Your photos are never changed. You can come back and label more at any time.",
};

export const startJob = (name) => inTurn(() => call("job", { name }).then(watch));

const code = (text) => make("code", {}, text);
let drawn = "";

export function drawFinish() {
  const { status, estimate } = project;
  const { jobs, hasModel, isTrained, folder } = status;
  if (drawn === JSON.stringify(project)) return;
  drawn = JSON.stringify(project);
  const busy = Object.values(jobs).some((job) => job.running);
  const inFolder = (name) => code(`${folder}${folder.includes("\\") ? "\\" : "/"}${name}`);

  // A button that is busy stays enabled, so that it keeps the keyboard's focus.
  const button = (name, text, enabled, isNext) =>
    make(
      isNext ? "button.primary" : "button",
      { id: name, disabled: !enabled, onclick: () => busy || startJob(name) },
      text,
    );
  const outcome = (name, doing, done) => {
    const { running, error, result } = jobs[name] ?? {};
    if (error) return make("p.fault", { role: "alert" }, error);
    if (running) return make("p.outcome", {}, make("span.spinner"), doing);
    return result !== undefined && make("p.outcome.done", {}, make("span", {}, done(result)));
  };
  const card = (title, text, more, buttons) =>
    make(
      "section",
      {},
      make("div.text", {}, make("h2", {}, title), make("p.quiet", {}, text), more),
      make("div.buttons", {}, buttons),
    );

  const trained = ({ accuracy }) =>
    accuracy
      ? `Trained. ${status.multiLabel ? "F1" : "Accuracy"} on new photos: ${percent(accuracy.estimate)} (${range(accuracy)}).`
      : "Trained. Its accuracy is not measured: label some random photos under Check, and train again.";
  const caveat = !estimate?.canGuess
    ? "First label some photos of at least two classes."
    : hasModel && !isTrained
      ? "The labels have changed since it was trained."
      : !hasModel &&
        estimate.answered < FEWEST_CHECKED &&
        "Do the Check first, if you want to know its accuracy.";
  const isTraining = jobs.train?.running || jobs.train?.error;

  const focused = $("#finish").contains(document.activeElement) && document.activeElement.id;
  fill(
    $("#finish"),
    card(
      "Train the model",
      `It compares many classifiers on your ${counted(status.labelled, "label")}, keeps the best, and labels the rest.`,
      [
        isTrained && !jobs.train && make("p.outcome.done", {}, "Trained on the labels as they are now."),
        (isTrained || isTraining) &&
          outcome("train", status.embedding ? "Waiting for the last photos…" : "Training…", trained),
        !isTraining && caveat && make("p", {}, caveat),
      ],
      [
        hasModel && make("a.button", { id: "report", href: "report", target: "_blank" }, "Open the report"),
        button("train", hasModel ? "Train again" : "Train", estimate?.canGuess, !isTrained),
      ],
    ),
    card(
      "Sort into folders",
      [
        "It copies each photo into a folder for its class. Your labels win, and doubtful guesses go into ",
        code("_review"),
        ".",
      ],
      outcome("sort", "Copying…", (result) => [
        "Sorted into ",
        code(result.folder),
        `, with ${number(result.review)} to review.`,
      ]),
      button("sort", "Sort", isTrained, isTrained && !jobs.sort),
    ),
    card(
      "Export the model",
      [
        "One ONNX file, for an app or a service. On this machine, new photos need only ",
        code("pixelfit predict"),
        " and the project's folder.",
      ],
      outcome("export", "Exporting…", (result) => ["Wrote ", code(result.file), "."]),
      button("export", "Export", isTrained),
    ),
    card(
      "The labels",
      [inFolder("labels.csv"), " is kept up to date. It says which labels are yours, and which the model's."],
      status.tableFault &&
        make("p.fault", {}, `It cannot be written just now: ${status.tableFault}. No label is lost.`),
    ),
    card(
      "The photos",
      `${counted(status.total, "photo")}. ${status.unreadable ? `${counted(status.unreadable, "other file")} could not be used.` : ""}`,
      [
        [...status.notes, ...status.unreadableFiles].map((line) => make("p.quiet", {}, line)),
        outcome("rescan", "Reading…", () => "Up to date."),
      ],
      button("rescan", "Look for new photos", true),
    ),
  );
  if (focused) document.getElementById(focused)?.focus();
}
