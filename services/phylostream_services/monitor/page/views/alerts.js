// The rules by which people and programs are told of what happens.

import { request } from "../api.js";
import { html, put, redraw } from "../dom.js";
import { ago, count, sentence } from "../format.js";
import { ask, choice, field } from "../parts/dialog.js";
import { attempt, heading, notice, toast } from "../parts/feedback.js";
import { facts } from "../parts/pieces.js";
import { may } from "../session.js";

const REFRESH_MS = 5000; // a delivery gives no event
const OCCASIONS = {
  watched: "A watched picture is seen",
  taking_off: "A picture takes off",
  resurfaced: "An old picture is back",
  doctored: "A watched or spreading picture is doctored",
};

export async function alerts(page) {
  const list = html("div.tiles");
  const secret = html("div", { "aria-live": "polite" });

  async function reload() {
    const { alerts } = await page.get("alerts");
    const none = notice("No alerts yet", "Add one above, and nobody need watch this page all night.");
    redraw(list, alerts.length ? alerts.map((rule) => card(rule, reload)) : none);
  }

  async function add(rule) {
    const made = await request("alerts", { method: "POST", json: rule });
    put(secret, made.secret && secretNotice(made.secret));
    await reload();
  }

  await reload();
  const timer = setInterval(() => attempt(reload, { quiet: true }), REFRESH_MS);
  page.signal.addEventListener("abort", () => clearInterval(timer));
  const lead = "Tell a person or a program. A picture that keeps being seen gives a digest, not a flood.";
  page.show("Alerts", heading("Alerts", lead), may("correct") && ruleForm(add), secret, list);
}

function ruleForm(add) {
  const button = html("button.primary", {}, "Add alert");
  const problem = html("p.problem", { role: "alert" });
  const form = html(
    "form.rule.panel",
    { autocomplete: "off" },
    field("When", choice("when", OCCASIONS)),
    field("Send to", html("input", { name: "to", required: true, spellcheck: "false", placeholder: "https://…" })),
    field("Name (optional)", html("input", { name: "name", maxlength: 200, placeholder: "Night desk" })),
    button,
    html(
      "p.muted",
      {},
      "A webhook's address, Slack's included, or an Apprise URL such as mailtos://user:password@mail.example?to=desk@news.example. It is not shown again.",
    ),
    problem,
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    button.disabled = true;
    put(problem);
    const rule = { ...Object.fromEntries(new FormData(form)), monitor_url: location.origin + location.pathname };
    await add(rule).then(
      () => form.reset(),
      (error) => put(problem, sentence(error.message)),
    );
    button.disabled = false;
  };
  return form;
}

function secretNotice(secret) {
  const text = "Give it to the receiver, to verify Standard Webhooks signatures. It is not shown again.";
  return html(
    "section.tile.panel",
    {},
    html("h2", {}, "The signing secret"),
    html("p", {}, text),
    html("pre", {}, secret),
  );
}

function card(rule, reload) {
  const title = rule.name || OCCASIONS[rule.when];
  const test = () =>
    attempt(async () => {
      toast("Sending a test…");
      await request(`alerts/${rule.id}/test`, { method: "POST" });
      toast("The test was delivered.");
    });
  const remove = () =>
    ask({
      title: `Delete “${title}”?`,
      body: html("p", {}, `Nothing more will be sent to ${rule.to}.`),
      verb: "Delete",
      act: () => request(`alerts/${rule.id}`, { method: "DELETE" }).then(reload),
    });
  return html(
    "section.tile.panel",
    {},
    html("h2", { dir: "auto" }, title),
    facts([
      ["When", rule.name && OCCASIONS[rule.when]],
      ["To", rule.to],
      ["Last sent", rule.last_delivered_at ? sentence(ago(Date.parse(rule.last_delivered_at) / 1000)) : "Never"],
      ["Waiting", rule.waiting && count(rule.waiting, "alert")],
      ["Failing", rule.last_error && html("span.problem", {}, `${sentence(rule.last_error)}. It will be tried again.`)],
    ]),
    may("correct") &&
      html(
        "div.controls",
        {},
        html("button", { onclick: test, "data-key": `test ${rule.id}` }, "Send a test"),
        html("button.quiet", { onclick: remove, "data-key": `delete ${rule.id}` }, "Delete"),
      ),
  );
}
