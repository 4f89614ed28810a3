// Numbers and times in words. Times are epoch seconds.

const DATE = { year: "numeric", month: "short", day: "numeric" };
const dates = new Intl.DateTimeFormat(undefined, { ...DATE, timeZone: "UTC" }); // as the archive's filters count them
const moments = new Intl.DateTimeFormat(undefined, {
  ...DATE,
  hour: "numeric",
  minute: "2-digit",
  timeZoneName: "short",
});
const relative = new Intl.RelativeTimeFormat("en");
const UNITS = { year: 31_557_600, month: 2_629_800, day: 86_400, hour: 3600, minute: 60 };

/** Below this confidence a parent is shown as a guess. */
export const SURE = 0.9;

export const day = (isoDate) => dates.format(new Date(isoDate));
export const moment = (seconds) => moments.format(seconds * 1000);
export const isoMoment = (isoDate) => moments.format(new Date(isoDate));
export const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const dimensions = (image) => `${image.width} × ${image.height}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const sourceOf = (sighting) => sighting?.source || "Unnamed source";

/** An inference is never shown as 0% or 100%. */
export function percent(probability, rounding = Math.round) {
  if (probability > 0.99) return ">99%";
  return probability < 0.01 ? "<1%" : `${rounding(probability * 100 + 1e-9)}%`;
}

function inLargestUnit(seconds) {
  const [unit, length] = Object.entries(UNITS).find(([, length]) => seconds >= length) ?? ["second", 1];
  return [Math.floor(seconds / length), unit];
}

export const duration = (seconds) => count(...inLargestUnit(seconds));

export function ago(seconds) {
  const [number, unit] = inLargestUnit(Date.now() / 1000 - seconds);
  return unit === "second" ? "just now" : relative.format(-number, unit);
}

export function fileSize(bytes) {
  return bytes < 1e6 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}
