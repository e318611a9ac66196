// Calls to pixelfit, and what it last said of the project.

import { $, warn } from "./dom.js";

const TAB = crypto.randomUUID();
const UNREACHABLE = "pixelfit has stopped. Run the command again, and open the new address that it prints.";
const BUSY_POLL_MILLISECONDS = 500;
const IDLE_POLL_MILLISECONDS = 2000;

/** `status` is always there once the page has started. `estimate` takes longer, and may lag behind it. */
export const project = { status: null, estimate: null };

const listeners = [];
export const onChange = (listener) => listeners.push(listener);

export async function call(name, fields = {}) {
  const body = JSON.stringify({ tab: TAB, ...fields });
  const response = await fetch(`api/${name}`, { method: "POST", body }).catch(() => null);
  if (!response || response.status === 403) throw new Error(UNREACHABLE);
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  if (reply.status) setStatus(reply.status);
  return reply;
}

/** As `call`, for a change. The page says "Saved" only once the server has it on the disk. */
export async function save(name, fields) {
  showSaved("Saving…");
  try {
    const reply = await call(name, fields);
    warn("");
    showSaved("Saved");
    return reply;
  } catch (error) {
    showSaved("Not saved", true);
    throw new Error(`Not saved. ${error.message}`);
  }
}

export function showSaved(text, isFault = false) {
  $("#saved").textContent = text;
  $("#saved").classList.toggle("fault", isFault);
}

let queue = Promise.resolve();

/** Run `work` after all that was queued before it, so that quick key presses keep their order. */
export function inTurn(work) {
  queue = queue.then(work).catch((error) => warn(error.message));
  return queue;
}

function setStatus(status) {
  const last = project.status;
  if (last && (status.revision < last.revision || JSON.stringify(status) === JSON.stringify(last))) return;
  project.status = status;
  for (const listener of listeners) listener();
}

let estimated = "";
let estimating = false;

/** Bring the estimate up to date. It is asked for after a grid is drawn, so that it never holds one up. */
export async function updateEstimate() {
  const wanted = `${project.status.revision} ${project.status.ready}`;
  if (estimating || wanted === estimated) return;
  estimating = true;
  const estimate = await call("estimate").catch(() => null); // `watch` reports a server that has gone
  estimating = false;
  if (!estimate) return;
  [project.estimate, estimated] = [estimate, wanted];
  for (const listener of listeners) listener();
  updateEstimate();
}

let watchTimer;

/** Keep the status fresh: the embedding moves on, jobs end, and other tabs make changes. */
export async function watch() {
  try {
    setStatus(await call("status"));
    if ($("#alert span").textContent === UNREACHABLE) warn("");
    updateEstimate();
  } catch (error) {
    if ($("#alert").hidden) warn(error.message);
  }
  const busy =
    project.status?.embedding || Object.values(project.status?.jobs ?? {}).some((job) => job.running);
  clearTimeout(watchTimer);
  watchTimer = setTimeout(watch, busy ? BUSY_POLL_MILLISECONDS : IDLE_POLL_MILLISECONDS);
}
