// Making elements. Text only ever goes in as text, so no name can become markup.

export const $ = (selector) => document.querySelector(selector);

/** An element from "tag.class.class", its properties, and its children. Children that are false are left out. */
export function make(description, properties = {}, ...children) {
  const [tag, ...classes] = description.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  fill(element, ...children);
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

export function meter(share) {
  const bar = make("div");
  bar.style.width = `${100 * share || 0}%`;
  return make("div.meter", {}, bar);
}

export const number = (value) => Math.round(value).toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;

/** Limits are rounded outwards, so that an interval never looks narrower than it is. */
export const range = ({ low, high }) => `${Math.floor(100 * low)}% to ${Math.ceil(100 * high - 1e-6)}%`;

const TOAST_MILLISECONDS = 3500;
let toastTimer;

export function toast(text) {
  $("#toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill($("#toast")), TOAST_MILLISECONDS);
}

/** Show a fault until it is dismissed or put right. An empty text hides it. */
export function warn(text) {
  $("#alert span").textContent = text;
  $("#alert").hidden = !text;
}
