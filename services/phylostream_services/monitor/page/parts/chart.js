// A picture's sightings over time, as stacked bars.

import { html } from "../dom.js";
import { count, duration, moment } from "../format.js";

const total = (bar) => bar.counts.reduce((sum, number) => sum + number, 0);

/** `keys` has the legend's entry for each series. */
export function chart({ span, bars, peak, series }, keys) {
  const highest = total(bars[peak]);
  const colour = (rank) => (rank < series.length ? `colour-${rank}` : "plain");
  const layer = (number, rank) =>
    number > 0 && html(`span.${colour(rank)}`, { style: { height: `${(100 * number) / highest}%` } });
  const column = (bar, place) =>
    bar.counts.length
      ? html(
          place === peak ? "div.bar.peak" : "div.bar",
          { title: `${count(total(bar), "sighting")} in the ${span} from ${moment(bar.start)}` },
          bar.counts.map(layer),
          place === peak && html("b", {}, highest.toLocaleString()),
        )
      : html(
          "div.gap",
          { title: `Nothing was seen for ${duration(bar.end - bar.start)}` },
          duration(bar.end - bar.start),
        );
  const hasRest = bars.some((bar) => bar.counts[series.length]);
  const legend = [...keys, hasRest && "All others"].map((key, rank) => key && html(`li.${colour(rank)}`, {}, key));
  const summary = `Peak: ${count(highest, "sighting")} in the ${span} from ${moment(bars[peak].start)}.`;
  return html(
    "figure.chart",
    {},
    html("p", {}, summary),
    html("div.bars", { role: "img", "aria-label": `Sightings in each ${span}. ${summary}` }, bars.map(column)),
    html("div.axis", {}, html("span", {}, moment(bars[0].start)), html("span", {}, moment(bars.at(-1).end))),
    html("ol.series", {}, legend),
  );
}
