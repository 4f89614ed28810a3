// Loading, empty and error states, and asking before something that cannot be undone.

import { html, put } from "../dom.js";
import { sentence } from "../format.js";

const TOAST_MS = 6000;
let toastTimer;

export const loading = (label = "Loading…") => html("p.loading", { role: "status" }, label);

export function notice(title, text, ...actions) {
  return html("section.notice", {}, html("h2", {}, title), html("p", {}, text), actions);
}

export function heading(title, lead, ...controls) {
  const words = html("div", {}, html("h1", {}, title), html("p.lead", {}, lead));
  return html("header.heading", {}, words, html("div.controls", {}, controls));
}

export function toast(text) {
  const element = put(document.getElementById("toast"), text);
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

export function confirmed(title, text, verb) {
  const buttons = [html("button", { autofocus: true }, "Cancel"), html("button.primary", { value: "yes" }, verb)];
  const form = html("form.controls", { method: "dialog" }, buttons);
  const dialog = html("dialog", { "aria-label": title }, html("h2", {}, title), html("p", {}, text), form);
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
