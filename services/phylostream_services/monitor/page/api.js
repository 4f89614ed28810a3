// Talking to the monitor. Addresses are relative, so the page also works under a proxy's path.

export class ApiError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export function withQuery(path, query = {}) {
  const text = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return text ? `${path}?${text}` : path;
}

export async function request(path, { query, json, ...options } = {}) {
  if (json) Object.assign(options, { body: JSON.stringify(json), headers: { "Content-Type": "application/json" } });
  const response = await fetch(withQuery(`v1/${path}`, query), options).catch((error) => {
    throw error.name === "AbortError" ? error : new ApiError(0, "The monitor cannot be reached.");
  });
  if (response.status === 204) return null;
  const answer = response.headers.get("Content-Type")?.includes("json") ? await response.json() : null;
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
