// The router. A view is `async (page) => void`: it draws with `page.show`, and stops when `page.signal` aborts.

import { request } from "./api.js";
import { html, put } from "./dom.js";
import { sentence } from "./format.js";
import { keepCurrent } from "./live.js";
import { attempt, loading, notice } from "./parts/feedback.js";
import { alerts } from "./views/alerts.js";
import { check } from "./views/check.js";
import { edge } from "./views/edge.js";
import { group } from "./views/group.js";
import { signIn } from "./views/sign-in.js";
import { sources } from "./views/sources.js";
import { spreading } from "./views/spreading.js";
import { watching } from "./views/watching.js";

const VIEWS = new Map(Object.entries({ "": spreading, groups: group, edges: edge, check, watching, alerts, sources }));
const main = document.querySelector("main");
let current;

async function route() {
  current?.abort();
  const { signal } = (current = new AbortController());
  const [path, search] = location.hash.slice(1).split("?");
  const [, section = "", id = ""] = path.split("/");
  const page = {
    id: id.replace(/[^\w-]/g, ""),
    query: Object.fromEntries(new URLSearchParams(search)),
    signal,
    reopen: route,
    get: (address, query) => request(address, { query, signal }),
    keepCurrent: (reload, filter) => keepCurrent(reload, { filter, signal, onError: fail }),
    show(title, ...children) {
      if (signal.aborted) return;
      document.title = `${title} · Phylostream`;
      put(main, children);
    },
  };

  function fail(error) {
    if (signal.aborted) return;
    if (error.status === 401 || error.status === 403) return signIn(page);
    const missing = error.status === 404;
    const title = missing ? "Not found" : "Something went wrong";
    const action = missing
      ? html("a.button", { href: "#/" }, "See what is spreading")
      : html("button", { onclick: route }, "Try again");
    page.show(title, notice(title, sentence(error.message), action));
    current.abort();
  }

  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  put(main, loading());
  attempt(showAccount, { quiet: true });
  if (VIEWS.has(section)) await VIEWS.get(section)(page).catch(fail);
  else fail({ status: 404, message: "There is no such page." });
}

async function showAccount() {
  const session = await request("session");
  const signOut = () => attempt(() => request("session", { method: "DELETE" }).then(route));
  Object.assign(document.getElementById("account"), {
    hidden: !session.signed_in,
    textContent: "Sign out",
    onclick: signOut,
  });
}

addEventListener("hashchange", async () => {
  const typing = document.activeElement.dataset.key;
  scrollTo(0, 0);
  await route();
  (main.querySelector(`[data-key="${CSS.escape(typing)}"]`) ?? main).focus({ preventScroll: true });
});
route();
