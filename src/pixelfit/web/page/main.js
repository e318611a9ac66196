// Starts the page, and joins its controls to what they do.

import { listClasses } from "./classes.js";
import { $, warn } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { Page, STEPS } from "./page.js";
import { SKIP } from "./photos.js";
import { listenToPointer } from "./pointer.js";
import { drawProgress } from "./progress.js";
import { onChange, project, watch } from "./server.js";

const MOST_EXAMPLES = 50; // selected photos that "More like this" starts from

await new Promise((resolve) => {
  onChange(resolve);
  watch();
});

const page = new Page();
const { answers, board, screens, viewer } = page;

function chooseClass(number) {
  if (board.selection.size || page.screen.waits) answers.giveClass(number);
  else page.open(screens.inClass(number));
  board.focus();
}

function classEdited({ action, number, into }) {
  if (action !== "rename") page.classRemoved(number, into);
  if (page.screen.request?.kind === "class") page.goToStep("find");
}

let lastFault = null;

function drawProject() {
  const { folder, embeddingError } = project.status;
  const name = folder.split(/[/\\]/).pop();
  $("#project").textContent = name;
  document.title = `${name} · pixelfit label`;
  if (embeddingError !== lastFault)
    warn(embeddingError ? `The photos could not be embedded. ${embeddingError}` : "");
  lastFault = embeddingError;
  board.element.classList.toggle("captioned", project.status.multiLabel);
  listClasses(chooseClass, classEdited);
  drawProgress();
}

const clicks = {
  "#undo": () => answers.stepBack(false),
  "#redo": () => answers.stepBack(true),
  "#show-keys": () => $("#keys").showModal(),
  "#new-class": () => page.name(),
  "#alert button": () => warn(""),
  "#enlarge": viewer.open,
  "#like": () => page.open(screens.like(board.selected.slice(0, MOST_EXAMPLES))),
  "#none": () => answers.giveAll([]),
  "#unlabel": () => answers.giveAll(null),
  "#skip": () => answers.giveAll(SKIP),
  "#confirm": () => page.mainAction[2](),
};
for (const [selector, act] of Object.entries(clicks)) {
  $(selector).onclick = () => {
    if (!$("dialog[open]")) board.focus(); // so that Enter confirms, and does not press this button again
    act();
  };
}
for (const dialog of document.querySelectorAll("dialog")) {
  dialog.onclick = (event) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    const isOutside =
      event.clientX < left || event.clientX > right || event.clientY < top || event.clientY > bottom;
    if (event.target.matches(".close") || (event.target === dialog && isOutside)) dialog.close();
  };
}
for (const link of $("#steps").children) {
  link.onclick = (event) => {
    event.preventDefault();
    page.goToStep(link.hash.slice(1));
  };
}
window.addEventListener("beforeunload", (event) => page.hasUnsavedWork && event.preventDefault());
listenToPointer(board, viewer.open);
listenToKeys(page, answers, viewer);

drawProject();
const asked = location.hash.slice(1);
const hasBegun = project.status.classes.filter((one) => one.count).length > 1;
page.goToStep(STEPS.includes(asked) ? asked : hasBegun ? "label" : "start");
onChange(drawProject);
onChange(() => page.statusChanged());
