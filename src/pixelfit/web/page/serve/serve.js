// The page of a served model: a photo goes in, and its answer and heat map come back.

import { $, counted, fill, make, meter, number, percent, warn } from "./dom.js";

const MOST_LISTED = 8;
let photo;
let latest = 0; // the number of the request whose answer is wanted

async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Start pixelfit serve again.");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

/** Ask about `file`, with the heat map for `label` if one is given. */
async function ask(file, label) {
  if (!file) return;
  const ours = ++latest;
  const body = new FormData();
  body.append("image", file);
  const query = label === undefined ? "" : `?${new URLSearchParams({ label })}`;
  document.body.classList.add("busy");
  const reply = await call(`explain${query}`, { method: "POST", body }).catch((error) => error);
  if (ours !== latest) return;
  document.body.classList.remove("busy");
  warn(reply instanceof Error ? reply.message : "");
  if (reply instanceof Error) return;
  photo = file;
  showPicture(reply);
  showAnswer(reply);
  if (label !== undefined) $("#classes [aria-pressed=true]")?.focus();
}

function showPicture({ picture, heat_map, heat_label }) {
  $("#invitation").hidden = true;
  Object.assign($("#picture"), { src: picture, hidden: false });
  if (heat_map) Object.assign($("#heat"), { src: heat_map, hidden: !$("#show-heat").checked });
  $("#caption").hidden = !heat_map;
  fill($("#legend"), "The brightest parts speak most for ", make("bdi", {}, heat_label));
}

function showAnswer({ prediction, heat_label }) {
  const { labels, confidence, probabilities, unfamiliar } = prediction;
  fill($("#item"), make("bdi", {}, photo.name));
  fill($("#label"), labels.length ? labels.map((name) => make("bdi", {}, name)) : "No label");
  $("#confidence").textContent = `${shown(confidence)} sure`;
  $("#unfamiliar").hidden = !unfamiliar;
  $("#result").classList.toggle("doubtful", unfamiliar);
  const ranked = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  list(ranked, ([name, share]) => {
    const row = make("button", { type: "button", disabled: heat_label === null });
    fill(row, make("bdi", {}, name), make("span", {}, shown(share)), meter(share));
    row.setAttribute("aria-pressed", name === heat_label);
    row.title = heat_label === null ? "" : "Show what speaks for this label";
    row.addEventListener("click", () => ask(photo, name));
    return row;
  });
}

/** No answer is certain, so none is rounded to 100%. */
const shown = (share) => (share > 0.99 ? "over 99%" : share < 0.01 ? "under 1%" : percent(share));

function list(classes, element) {
  const rows = classes.slice(0, MOST_LISTED).map((one) => make("li", {}, element(one)));
  fill($("#classes"), rows);
  $("#more").textContent =
    classes.length > rows.length ? `and ${number(classes.length - rows.length)} more` : "";
}

$("#file").addEventListener("change", ({ target }) => {
  ask(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
$("#show-heat").addEventListener("change", ({ target }) => {
  $("#heat").hidden = !target.checked;
});
document.addEventListener("paste", (event) => ask(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    if (type === "drop") ask(event.dataTransfer.files[0]);
  });
}

$("#command").textContent = `curl -F image=@photo.jpg ${new URL("predict", location.href)}`;
call("health").then(
  ({ classes, features }) => {
    $("#model").textContent = `${counted(classes.length, "label")}, on ${features}`;
    if (!photo) list(classes, (name) => make("bdi.known", {}, name));
  },
  (error) => warn(error.message),
);
