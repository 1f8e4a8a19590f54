// The small pictures and labels that both views use.

import { h, svg, theirs } from "./dom.js";
import { KINDS, kindOf, moment, percent, range } from "./words.js";

const at = (share) => `${(100 * share).toFixed(2)}%`;

export const MARKS = {
  vote: () => svg("path", { class: "vote", d: "M0-7 7 0 0 7-7 0z" }),
  average: () => svg("rect", { class: "average", x: -2, y: -8, width: 4, height: 16, rx: 1.5 }),
  consensus: () => svg("circle", { class: "consensus", r: 4.5 }),
};

/** One outcome from 0 to 100%: the hull as a bar, and a mark for each pool. */
export function strip(question, outcome) {
  if (!question.hull) return null;
  const [low, high] = [question.hull.low[outcome], question.hull.high[outcome]];
  const pools = Object.keys(MARKS).filter((pool) => question[pool]);
  const said = pools.map((pool) => `${pool} ${percent(question[pool][outcome])}`);
  const label = `Forecasts ${range(low, high)}, ${said.join(", ")}`;
  return svg(
    "svg",
    { class: "strip", role: "img" },
    svg("title", {}, label),
    svg("line", { class: "track", x1: 0, x2: "100%", y1: 10, y2: 10 }),
    [0, 0.5, 1].map((x) => svg("line", { class: "tick", x1: at(x), x2: at(x), y1: 6, y2: 14 })),
    svg("rect", { class: "hull", x: at(low), width: at(high - low), y: 4, height: 12, rx: 3 }),
    pools.map((pool) => svg("svg", { x: at(question[pool][outcome]), y: 10 }, MARKS[pool]())),
  );
}

/** A pool is a mark in a strip, but a line in the chart. */
export function swatch(name, asLine = false) {
  const line = () => svg("line", { class: `line ${name}`, x1: -8, x2: 8 });
  const shape = {
    [name]: asLine ? line : MARKS[name],
    hull: () => svg("rect", { class: "hull", x: -8, y: -6, width: 16, height: 12, rx: 3 }),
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

export function statusBadge({ status, outcome, closed }) {
  if (status === "resolved") return h("span.badge.resolved", "Resolved: ", theirs(outcome));
  if (closed) return h("span.badge", "Closed");
  return status === "annulled" && h("span.badge", "Annulled");
}

export function whyNoNumbers({ embargoed, reveal_at: time, withheld }) {
  if (embargoed) return `Withheld until ${moment(time)}`;
  return withheld ? "Withheld until the crowd is larger" : "No forecasts";
}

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
