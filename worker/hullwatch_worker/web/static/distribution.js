// A numeric question as it stands: how likely each value is, with its thresholds and its outcome.

import { DATE, exact, withUnit } from "./amounts.js";
import { clamped, valueAxis, within } from "./axis.js";
import { h, svg, theirs } from "./dom.js";
import { across, key } from "./parts.js";
import { Q05, Q25, Q50, Q75, Q95, summed } from "./quantiles.js";
import { POOLS } from "./words.js";

const CELLS = 120;
const BLUR = 4; // cells: 23 levels give a jagged outline, whose teeth mean nothing
const [TOP, HEIGHT] = [44, 260];
const FLOOR = TOP + HEIGHT;
const LABEL_ROOM = 0.24; // of the width

/** The height of the density at each cell's edge, from 0 to 1. */
function outline(levels, places) {
  const below = (x) => {
    const next = places.findIndex((place) => place > x);
    if (next <= 0) return next ? levels.at(-1) : levels[0];
    const part = (x - places[next - 1]) / (places[next] - places[next - 1]);
    return levels[next - 1] + part * (levels[next] - levels[next - 1]);
  };
  const edges = Array.from({ length: CELLS + 1 }, (_, i) => i);
  const masses = edges.map((i) => below((i + 0.5) / CELLS) - below((i - 0.5) / CELLS));
  const heights = edges.map((i) => {
    const weights = edges.map((j) => Math.exp(-(((i - j) / BLUR) ** 2) / 2));
    return weights.reduce((sum, weight, j) => sum + weight * masses[j], 0) / weights.reduce((sum, weight) => sum + weight);
  });
  const most = Math.max(...heights) || 1;
  return heights.map((height) => height / most);
}

function curve(levels, places) {
  const heights = outline(levels, places);
  const point = (place) => `${(place * CELLS).toFixed(2)},${(1 - heights[Math.round(place * CELLS)]).toFixed(4)}`;
  const top = (from, to) => [from, ...heights.map((_, i) => i / CELLS).filter((x) => x > from && x < to), to].map(point).join(" ");
  const area = (name, from, to) => svg("polygon", { class: name, points: `${from * CELLS},1 ${top(from, to)} ${to * CELLS},1` });
  const [q05, q25, q50, q75, q95] = [Q05, Q25, Q50, Q75, Q95].map((level) => clamped(places[level]));
  return svg(
    "svg",
    { y: TOP, height: HEIGHT, viewBox: `0 0 ${CELLS} 1`, preserveAspectRatio: "none" },
    q05 < q95 && [area("ninety", q05, q95), area("fifty", q25, q75), svg("polyline", { class: "outline", points: top(0, 1) })],
    svg("polyline", { class: "line middle", points: `${q50 * CELLS},1 ${point(q50)}` }),
  );
}

/** Centred on its place, unless it would then run off the panel. */
function label(name, place, y, words) {
  const overhang = 0.014 * words.length - 0.05;
  const anchor = place < overhang ? "start" : place > 1 - overhang ? "end" : "middle";
  return svg("text", { class: name, x: across(place), y, "text-anchor": anchor }, words);
}

const rule = (name, place, top) => svg("line", { class: `line ${name}`, x1: across(place), x2: across(place), y1: top, y2: FLOOR });

function thresholdMarks({ thresholds, unit }, axis) {
  let free = -1; // where the next label will not overlap the last
  return thresholds.toSorted((a, b) => a.at - b.at).filter(({ at }) => within(axis.place(at))).map(({ at }) => {
    const place = axis.place(at);
    const fits = place >= free;
    if (fits) free = place + LABEL_ROOM;
    return [rule("threshold", place, TOP - 6), fits && label("threshold", place, TOP - 11, bare(at, unit))];
  });
}

const bare = (value, unit) => exact(value, unit === DATE ? unit : null);

function outcomeMark({ value, unit }, axis) {
  const place = axis.place(value);
  if (within(place)) return [rule("value", place, 18), label("value", place, 12, bare(value, unit))];
  return label("value", clamped(place), 12, place < 0 ? `← ${bare(value, unit)}` : `${bare(value, unit)} →`);
}

export function distribution({ numeric, status }, pool) {
  const { levels, unit, scale, thresholds, value } = numeric;
  const values = numeric[pool];
  const axis = valueAxis(numeric, values, [values.with(Q05, values[0]).with(Q95, values.at(-1))]); // tails too
  const { middle, fifty, ninety } = summed(values, unit);
  const point = values[Q05] === values[Q95];
  const ticks = axis.ticks(unit === DATE ? 3 : 5);
  const picture = svg(
    "svg",
    { class: "distribution", role: "img", "aria-label": `The central estimate is ${withUnit(middle, unit)}. 50% interval: ${fifty}. 90% interval: ${ninety}.` },
    curve(levels, values.map(axis.place)),
    svg("line", { class: "track", x1: 0, x2: "100%", y1: FLOOR, y2: FLOOR }),
    ticks.map(({ place, words }) => [
      svg("line", { class: "tick", x1: across(place), x2: across(place), y1: FLOOR, y2: FLOOR + 5 }),
      label("scale", place, FLOOR + 19, words),
    ]),
    thresholdMarks(numeric, axis),
    value != null && outcomeMark(numeric, axis),
  );
  const caption = [unit !== DATE && unit && theirs(unit), scale === "log" && "log scale"].filter(Boolean);
  return [
    h("h2", `The ${POOLS[pool].toLowerCase()} ${status === "open" ? "now" : "at the end"}`),
    picture,
    h("p.quiet.small.caption", caption.map((part, i) => [i > 0 && ", ", part])),
    key({ ...(!point && { fifty: "50%", ninety: "90%" }), ...(thresholds.length && { threshold: "Threshold" }), ...(value != null && { value: "Outcome" }) }),
    h("p.quiet.small", point ? "Nearly all of the chance is on one value." : "The higher the curve, the likelier the value. The curve is smoothed."),
  ];
}
