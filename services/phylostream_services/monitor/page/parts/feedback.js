// Loading, empty and error states.

import { html, put } from "../dom.js";
import { sentence } from "../format.js";

const TOAST_MS = 12_000;
let toastTimer;

export const loading = (label = "Loading…") => html("p.loading", { role: "status" }, label);

export function notice(title, text, ...actions) {
  return html("section.notice", {}, html("h2", {}, title), html("p", {}, text), actions);
}

export function heading(title, lead, ...controls) {
  const words = html("div", {}, html("h1", {}, title), html("p.lead", {}, lead));
  return html("header.heading", {}, words, html("div.controls", {}, controls));
}

export function toast(...content) {
  const element = put(document.getElementById("toast"), content);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => put(element), TOAST_MS);
}

/** Run something that the user asked for, and tell them if it fails. */
export async function attempt(action, { quiet = false } = {}) {
  try {
    await action();
  } catch (error) {
    if (!quiet && error.name !== "AbortError") toast(sentence(error.message));
  }
}

/** A click handler that ignores the second of a double click, which may land on what has taken its button's place. */
export const once = (action) => (event) => event.detail > 1 || attempt(action);
