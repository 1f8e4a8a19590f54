// The small pictures and labels that several views use.

import { addressOf } from "./address.js";
import { exact } from "./amounts.js";
import { clamped, within } from "./axis.js";
import { h, svg, theirs } from "./dom.js";
import { Q05, Q25, Q50, Q75, Q95, summed } from "./quantiles.js";
import { moment } from "./times.js";
import { KINDS, kindOf, percent, range, shortened } from "./words.js";

export const across = (share) => `${(100 * share).toFixed(2)}%`;

export const MARKS = {
  vote: () => svg("path", { class: "vote", d: "M0-7 7 0 0 7-7 0z" }),
  average: () => svg("rect", { class: "average", x: -2, y: -8, width: 4, height: 16, rx: 1.5 }),
  consensus: () => svg("circle", { class: "consensus", r: 4.5 }),
};

/** One outcome from 0 to 100%: the hull as a bar, and a mark for each pool. */
export function strip(question, outcome) {
  if (!question.average) return null;
  const [low, high] = [question.hull?.low[outcome], question.hull?.high[outcome]]; // a group has none
  const pools = Object.keys(MARKS).filter((pool) => question[pool]);
  const said = pools.map((pool) => `${pool} ${percent(question[pool][outcome])}`);
  const label = [...(question.hull ? [`Forecasts ${range(low, high)}`] : []), ...said].join(", ");
  return svg(
    "svg",
    { class: "strip", role: "img" },
    svg("title", {}, label),
    svg("line", { class: "track", x1: 0, x2: "100%", y1: 10, y2: 10 }),
    [0, 0.5, 1].map((x) => svg("line", { class: "tick", x1: across(x), x2: across(x), y1: 6, y2: 14 })),
    question.hull && svg("rect", { class: "hull", x: across(low), width: across(high - low), y: 4, height: 12, rx: 3 }),
    pools.map((pool) => svg("svg", { x: across(question[pool][outcome]), y: 10 }, MARKS[pool]())),
  );
}

/** A distribution on an axis: its 90% and 50% intervals as bars, its median, and any outcome. */
export function intervals(values, axis, { unit, value }) {
  const [q05, q25, q50, q75, q95] = [Q05, Q25, Q50, Q75, Q95].map((level) => clamped(axis.place(values[level])));
  const { middle, ninety } = summed(values, unit);
  const bar = (name, from, to) => svg("rect", { class: name, x: across(from), width: across(to - from), y: 4, height: 12, rx: 3 });
  const outcome = value != null && axis.place(value);
  return svg(
    "svg",
    { class: "strip", role: "img" },
    svg("title", {}, `Median ${middle}, 90% interval ${ninety}`),
    bar("ninety", q05, q95),
    bar("fifty", q25, q75),
    svg("svg", { x: across(q50), y: 10 }, MARKS.consensus()),
    value != null && within(outcome) && svg("line", { class: "line value", x1: across(outcome), x2: across(outcome), y1: 0, y2: 20 }),
  );
}

/** A pool is a mark in a strip, but a line in the chart. */
export function swatch(name, asLine = false) {
  const line = () => svg("line", { class: `line ${name}`, x1: -8, x2: 8 });
  const band = () => svg("rect", { class: name, x: -8, y: -6, width: 16, height: 12, rx: 3 });
  const shape = {
    [name]: (!asLine && MARKS[name]) || line,
    ...{ hull: band, fifty: band, ninety: band },
    escape: () => svg("rect", { class: "escape", x: -8, y: -3, width: 16, height: 6 }),
    news: () => svg("circle", { class: "flag", r: 4 }),
    alert: () => svg("path", { class: "flag", d: "M-6-5H6L0 5z" }),
  }[name];
  return svg("svg", { class: "swatch", viewBox: "-8 -8 16 16", "aria-hidden": "true" }, shape());
}

export const key = (names) =>
  h("ul.key", Object.entries(names).map(([name, words]) => h("li", swatch(name), words)));

export const STRIP_KEY = { hull: "Hull", average: "Average", consensus: "Consensus", vote: "Vote" };

export const levelBadge = (level) =>
  level === "routine" ? h("span.badge", "Routine alert") : h("span.badge.warning", "Warning");

export const alertBadge = (alert) =>
  h(`span.badge.${alert.level}`, `${KINDS[kindOf(alert)]} · ${alert.level}`);

/** Each leads to the questions that have it. */
export const tagLinks = (tags = []) =>
  tags.map((tag) => h("a.tag", { href: addressOf({ tag }), "aria-label": `Tag: ${tag}` }, theirs(shortened(tag, 32))));

export function statusBadge({ status, outcome, numeric, closed }) {
  if (status === "resolved") return h("span.badge.resolved", "Resolved: ", theirs(outcome ?? exact(numeric.value, numeric.unit)));
  if (closed) return h("span.badge", "Closed");
  return status === "annulled" && h("span.badge", "Annulled");
}

export function whyNoNumbers({ embargoed, reveal_at: time, withheld }) {
  if (embargoed) return `Withheld until ${moment(time)}`;
  return withheld ? "Withheld until the crowd is larger" : "No forecasts";
}

/** A cell that carries its column's name on a phone, where the table has no head. */
export const labelled = (name, ...figure) => [h("span.narrow.quiet", name), figure];

/** A part of a view. Its key keeps it in place as others come and go. */
export const section = (name, count, ...content) =>
  h("section", { "data-key": name }, h("h2", name, count != null && [" ", h("span.count", count)]), content);

/** Columns are [heading, class]. Rows are [key, ...cells]. */
export function table(name, columns, rows) {
  const cell = (tag, i, content) => h(tag, { class: columns[i][1], scope: tag === "th" && "col" }, content);
  return h(
    `table.${name}`,
    { tabindex: -1 }, // to take the focus when its page is turned
    h("thead", h("tr", columns.map(([heading], i) => cell("th", i, heading)))),
    h("tbody", rows.map(([id, ...cells]) => h("tr", { "data-key": id }, cells.map((c, i) => cell("td", i, c))))),
  );
}
