// The router. A view is `async (page) => void`: it draws with `page.show`, and stops when `page.signal` aborts.

import { request } from "./api.js";
import { html, put } from "./dom.js";
import { sentence } from "./format.js";
import { keepCurrent } from "./live.js";
import { attempt, loading, notice } from "./parts/feedback.js";
import { may, refreshSession, session } from "./session.js";
import { alerts } from "./views/alerts.js";
import { archive } from "./views/archive.js";
import { check } from "./views/check.js";
import { edge } from "./views/edge.js";
import { group } from "./views/group.js";
import { signIn } from "./views/sign-in.js";
import { sources } from "./views/sources.js";
import { spreading } from "./views/spreading.js";
import { watching } from "./views/watching.js";

const RETRY_MS = 3000;
const MOST_REMEMBERED = 50; // views
const VIEWS = new Map(
  Object.entries({ "": spreading, archive, groups: group, edges: edge, check, watching, alerts, sources }),
);
const main = document.querySelector("main");
const memories = new Map();
let current;

/** What a view keeps for when the user comes back to it. */
function memoryOf(key) {
  const memory = memories.get(key) ?? {};
  memories.delete(key);
  memories.set(key, memory);
  if (memories.size > MOST_REMEMBERED) memories.delete(memories.keys().next().value);
  return memory;
}

async function route({ quietly = false } = {}) {
  current?.abort();
  const controller = (current = new AbortController());
  const { signal } = controller;
  const [path, search] = location.hash.slice(1).split("?");
  const [, section = "", id = ""] = path.split("/");
  const page = {
    id: id.replace(/[^\w-]/g, ""),
    query: Object.fromEntries(new URLSearchParams(search)),
    memory: memoryOf(id ? path : location.hash),
    signal,
    fail,
    get: (address, query) => request(address, { query, signal }),
    keepCurrent: (reload, filter) => keepCurrent(reload, { filter, signal, onError: fail }),
    show: (title, ...children) => signal.aborted || show(title, children),
  };

  function fail(error) {
    if (signal.aborted) return;
    controller.abort(); // or a live update would draw over what follows
    if (error.status === 401) return signIn(show, route);
    const missing = error.status === 404;
    const title = missing ? "Not found" : "Something went wrong";
    const action = missing
      ? html("a.button", { href: "#/" }, "See what is spreading")
      : html("button", { onclick: () => route() }, "Try again");
    if (!quietly || main.querySelector("h2")?.textContent !== title)
      show(title, notice(title, sentence(error.message), action));
    if (missing || error.mayPass) setTimeout(() => current === controller && route({ quietly: true }), RETRY_MS);
  }

  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  if (!quietly) put(main, loading());
  try {
    await refreshSession(signal);
    showAccount();
    if (!may("read")) fail({ status: 401 });
    else if (VIEWS.has(section)) await VIEWS.get(section)(page);
    else fail({ status: 400, message: "there is no such page." });
  } catch (error) {
    fail(error);
  }
  return page;
}

function show(title, ...children) {
  document.title = `${title} · Phylostream`;
  put(main, children);
}

function showAccount() {
  async function signOut() {
    await request("session", { method: "DELETE" });
    memories.clear();
    await route();
  }
  const button = session.signed_in && html("button.quiet", { onclick: () => attempt(signOut) }, "Sign out");
  put(document.getElementById("account"), session.actor, button);
}

/** An entry of the history that has been visited before has a state, and goes back to where it was scrolled. */
async function arrive() {
  const [typing, returning] = [document.activeElement.dataset.key, history.state];
  history.replaceState({}, "");
  const { memory, signal } = await route();
  if (signal.aborted) return;
  (main.querySelector(`[data-key="${CSS.escape(typing)}"]`) ?? main).focus({ preventScroll: true });
  scrollTo(0, (returning && memory.scrolled) || 0);
  const here = location.hash.split("?")[0];
  addEventListener("scroll", () => location.hash.startsWith(here) && (memory.scrolled = scrollY), { signal });
}

/** A thumbnail that failed is asked for again, less and less often. */
function retryPicture({ target }) {
  const name = { IMG: "src", image: "href" }[target.tagName];
  if (!name || target.getAttribute(name).startsWith("data:")) return;
  target.failures = (target.failures ?? 0) + 1;
  const again = () => target.isConnected && target.setAttribute(name, target.getAttribute(name));
  setTimeout(again, Math.min(60_000, 1000 * 2 ** target.failures));
}

history.scrollRestoration = "manual";
addEventListener("error", retryPicture, true);
addEventListener("hashchange", arrive);
arrive();
