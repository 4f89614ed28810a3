// Shown in place of any view when the monitor wants an access token.

import { request } from "../api.js";
import { html, put } from "../dom.js";
import { sentence } from "../format.js";
import { notice } from "../parts/feedback.js";

export function signIn(show, onSignedIn) {
  const token = html("input", {
    type: "password",
    required: true,
    placeholder: "Access token",
    "aria-label": "Access token",
    autocomplete: "current-password",
  });
  const problem = html("p.problem", { role: "alert" });
  const form = html("form.controls", {}, token, html("button.primary", {}, "Sign in"));
  form.onsubmit = (event) => {
    event.preventDefault();
    request("session", { method: "POST", headers: { Authorization: `Bearer ${token.value.trim()}` } }).then(
      () => onSignedIn(),
      (error) => put(problem, sentence(error.message)),
    );
  };
  show(
    "Sign in",
    notice("Sign in", "This monitor needs an access token. Whoever runs it can give you one.", form, problem),
  );
  token.focus();
}
