// Numbers and times in words. Times are epoch seconds.

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const relative = new Intl.RelativeTimeFormat("en");
const UNITS = { year: 31_557_600, month: 2_629_800, day: 86_400, hour: 3600, minute: 60 };

/** Below this confidence a parent is shown as a guess. */
export const SURE = 0.9;

export const day = (isoDate) => dates.format(new Date(isoDate));
export const moment = (seconds) => moments.format(seconds * 1000);
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const dimensions = (image) => `${image.width} × ${image.height}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sourceOf = (sighting) => sighting?.source || "Unnamed source";

/** An inference is never shown as 0% or 100%. */
export function percent(probability) {
  if (probability > 0.99) return ">99%";
  return probability < 0.01 ? "<1%" : `${Math.round(probability * 100)}%`;
}

export function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  const [unit, length] = Object.entries(UNITS).find(([, length]) => age >= length) ?? [];
  return unit ? relative.format(-Math.floor(age / length), unit) : "just now";
}

export function fileSize(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
