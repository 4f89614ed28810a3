// Ask before acting, showing what is acted on.

import { html, put } from "../dom.js";
import { sentence } from "../format.js";

/**
 * A form in a dialog. `act` gets its fields by name; if it fails, the dialog says why and keeps what was typed.
 * Resolves to what `act` gave, or to nothing if the user cancels.
 */
export function ask({ title, body, verb, act, grave = false }) {
  const problem = html("p.problem", { role: "alert" });
  const submit = html(grave ? "button.grave" : "button.primary", {}, verb);
  const cancel = html("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = html("form", {}, body, problem, html("div.controls", {}, cancel, submit));
  const dialog = html("dialog", { "aria-label": title }, html("h2", {}, title), form);
  let result;
  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      result = await act(Object.fromEntries([...new FormData(form)].filter(([, value]) => value.trim())));
      dialog.close();
    } catch (error) {
      put(problem, sentence(error.message));
      submit.disabled = false;
    }
  };
  document.body.appendChild(dialog).showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(result);
    };
  });
}

export const field = (label, control) => html("label.field", {}, html("span", {}, label), control);

export function choice(name, options, chosen = "", attributes = {}) {
  const option = ([value, label]) => html("option", { value, selected: value === chosen }, label);
  return html("select", { name, ...attributes }, Object.entries(options).map(option));
}

export const reasonField = () => field("Reason, for the log", html("input", { name: "reason", maxlength: 2000 }));
