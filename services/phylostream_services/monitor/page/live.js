// Keeping a view current. An event only says "look again": the view reloads its data, so a lost event loses nothing.

import { withQuery } from "./api.js";

const PAUSE_MS = 600; // between reloads while events pour in; a slow reload earns a longer one
const RETRY_MS = 2000;
const IDLE_MS = 60_000; // periods slide and "5 minutes ago" ages, events or not

function showConnection(state, label) {
  Object.assign(document.getElementById("connection"), { className: state, textContent: label });
}

/** Run `reload` now, and again after the events that match `filter`, until `signal` aborts. */
export async function keepCurrent(reload, { filter = {}, signal, onError }) {
  let stream, retry, busy, stale;

  async function refresh() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale && !signal.aborted) {
      stale = false;
      const started = performance.now();
      await reload().catch((error) => {
        if (error.status >= 400 && error.status < 500 && error.status !== 429) onError(error);
        else stale = !document.hidden;
      });
      await new Promise((resume) => setTimeout(resume, Math.max(PAUSE_MS, 3 * (performance.now() - started))));
    }
    busy = false;
  }

  function disconnect() {
    stream?.close();
    clearTimeout(retry);
  }

  function connect() {
    disconnect();
    if (document.hidden) return; // browsers allow six connections to a host, across all tabs
    stream = new EventSource(withQuery("v1/events", filter));
    stream.onmessage = refresh;
    stream.onopen = () => {
      showConnection("live", "Live");
      refresh();
    };
    stream.onerror = () => {
      showConnection("lost", "Reconnecting…");
      disconnect(); // the browser's own retries stop for good at a proxy's first 502
      retry = setTimeout(connect, RETRY_MS);
    };
  }

  await reload();
  if (signal.aborted) return;
  connect();
  const idle = setInterval(() => document.hidden || refresh(), IDLE_MS);
  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", () => {
    disconnect();
    clearInterval(idle);
    showConnection("", "");
  });
}
