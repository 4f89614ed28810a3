// Keeping a view current. An event only says "look again": the view reloads its data, so a lost event loses nothing.

import { request, withQuery } from "./api.js";

const PAUSE_MS = { least: 600, most: 3000 }; // between reloads while events pour in; a slow reload earns a longer one
const RETRY_MS = 2000;
const PULSE_MS = 3000; // an open stream proves nothing of a service that hangs, and a changed watch gives no event
const IDLE_MS = 60_000; // periods slide and "5 minutes ago" ages, events or not

const pause = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));

function showConnection(className, textContent) {
  Object.assign(document.getElementById("connection"), { className, textContent });
}

/** Run `reload` now, and again after the events that match `filter`, until `signal` aborts. */
export async function keepCurrent(reload, { filter = {}, signal, onError }) {
  let stream, retry, busy, stale, watches;
  let [answering, staleSince] = [true, null];

  function showState() {
    if (signal.aborted) return showConnection("", "");
    if (stream?.readyState !== EventSource.OPEN) return showConnection("lost", "Reconnecting…");
    if (!answering) return showConnection("lost", "Not answering");
    if (staleSince && performance.now() - staleSince > PULSE_MS) return showConnection("lost", "Catching up…");
    return showConnection("live", "Live");
  }

  async function refresh() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale && !signal.aborted) {
      stale = false;
      const started = performance.now();
      staleSince ??= started;
      try {
        await reload();
        staleSince = null;
        showState();
      } catch (error) {
        if (error.mayPass) stale = !document.hidden;
        else onError(error);
      }
      await pause(Math.min(PAUSE_MS.most, Math.max(PAUSE_MS.least, 3 * (performance.now() - started))));
    }
    busy = false;
  }

  async function feelPulse() {
    while (!signal.aborted) {
      const pulse =
        document.hidden || (await request("monitor/pulse", { signal, patience: PULSE_MS }).catch(() => null));
      if (pulse !== true) {
        if (pulse && (!answering || pulse.watches !== (watches ?? pulse.watches))) refresh();
        [answering, watches] = [Boolean(pulse), pulse?.watches ?? watches];
        if (!signal.aborted && stream?.readyState !== EventSource.CONNECTING) showState();
      }
      await pause(PULSE_MS);
    }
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
    stream.onopen = refresh;
    stream.onerror = () => {
      disconnect(); // the browser's own retries stop for good at a proxy's first 502
      showState();
      refresh(); // which finds out whether the user has been signed out
      retry = setTimeout(connect, RETRY_MS);
    };
  }

  await reload();
  if (signal.aborted) return;
  connect();
  feelPulse();
  const idle = setInterval(() => document.hidden || refresh(), IDLE_MS);
  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", () => {
    disconnect();
    clearInterval(idle);
    showState();
  });
}
