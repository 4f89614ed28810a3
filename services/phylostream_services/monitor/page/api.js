// Talking to the monitor. Addresses are relative, so the page also works under a proxy's path.

const PATIENCE_MS = { GET: 15_000, other: 120_000 };
const PASSING = [0, 408, 429, 500, 502, 503, 504];
const ID = /\b(image|group) [0-9a-f]{64}\b/g;

export class ApiError extends Error {
  constructor(status, message) {
    super(message.replace(ID, "that $1"));
    this.status = status;
    this.mayPass = PASSING.includes(status);
  }
}

export function withQuery(path, query = {}) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `${path}?${text}` : path;
}

/** Gives up after `patience` milliseconds, so that a service that hangs is noticed. */
export async function request(path, { query, json, signal, patience, ...options } = {}) {
  if (json) Object.assign(options, { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } });
  const deadline = AbortSignal.timeout(patience ?? PATIENCE_MS[options.method ? "other" : "GET"]);
  options.signal = signal ? AbortSignal.any([signal, deadline]) : deadline;
  let response, answer;
  try {
    response = await fetch(withQuery(`v1/${path}`, query), options);
    const hasJson = response.status !== 204 && response.headers.get("Content-Type")?.includes("json");
    answer = hasJson ? await response.json() : null;
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ApiError(0, deadline.aborted ? "The monitor is not answering." : "The monitor cannot be reached.");
  }
  if (response.ok) return answer;
  throw new ApiError(response.status, answer?.reason ?? `The monitor answered ${response.status}.`);
}

const PIXELS = { small: 160, medium: 640, large: 1600 };

/** The images that the user has asked to see although they are graphic. */
export const revealed = new Set();

export const thumbnailUrl = (id, size = "small") =>
  `v1/images/${id}/thumbnail?size=${PIXELS[size]}${revealed.has(id) ? "" : "&veiled=true"}`;
export const groupUrl = (id, image) => withQuery(`#/groups/${id}`, { image });
export const edgeUrl = (id, parent) => withQuery(`#/edges/${id}`, { parent });
