// The parts of a question's view that are about values. One pool is `charted` at a time.

import { DATE, DAY, amounts, sideOf, withUnit } from "./amounts.js";
import { clamped, valueAxis, within } from "./axis.js";
import { chances, happenedBadge } from "./categorical.js";
import { distribution } from "./distribution.js";
import { h, theirs } from "./dom.js";
import { groups } from "./groups.js";
import { STRIP_KEY, alertBadge, intervals, key, section, table } from "./parts.js";
import { Q05, Q25, Q50, Q75, Q95, asQuestion, summed } from "./quantiles.js";
import * as words from "./words.js";

const POOLS = ["consensus", "average", "median"];

export const menu = () => ({ name: "pool", label: "Pool to chart", options: POOLS, words: words.POOLS, preferred: POOLS });

export const heading = ({ charted }) => `The ${charted} over time`;

/** The fan: the 90% and 50% intervals as bands, around the median. */
export function picture({ question: { numeric }, series, charted }) {
  const all = series.points.map((point) => point.numeric?.[charted]).filter(Boolean);
  const axis = valueAxis(numeric, all.at(-1), all);
  const line = (level, colour, width) => ({
    ...{ colour, width },
    of: (point) => point.numeric?.[charted] && clamped(axis.place(point.numeric[charted][level]), 0.1),
  });
  const rules = (values, style) => values.map((x) => ({ ...style, place: axis.place(x) })).filter(({ place }) => within(place));
  const thresholds = rules(numeric.thresholds.map(({ at }) => at), { colour: "vote", width: 1.5, dashed: true });
  const outcome = rules(numeric.value == null ? [] : [numeric.value], { colour: "good", width: 2 });
  return {
    name: "fan",
    lines: [...[Q95, Q05, Q75, Q25].map((level) => line(level, "hull-edge", 0.5)), line(Q50, "consensus", 2)],
    bands: [[0, 1, "ninety"], [2, 3, "fifty"]],
    ticks: axis.ticks(7),
    rules: [...thresholds, ...outcome],
    key: { ...(thresholds.length && { threshold: "Threshold" }), ...(outcome.length && { value: "Outcome" }) },
    notes: [
      numeric.scale === "log" && "The scale is logarithmic.",
      all.some((values) => !within(axis.place(values[Q05])) || !within(axis.place(values[Q95]))) && "Some values lie far off the chart.",
      numeric.value != null && !outcome.length && "The outcome is off the chart.",
    ],
  };
}

export function tilesClass({ question: { numeric }, charted }) {
  const long = numeric.unit === DATE || (numeric[charted] && summed(numeric[charted]).ninety.length > 16);
  return long ? "tiles amounts long" : "tiles amounts";
}

export function tiles(point, { question: { numeric: { unit } }, charted }) {
  const values = point.numeric?.[charted];
  const { middle = "–", fifty = "–", ninety = "–" } = values ? summed(values, unit) : {};
  return [
    ["middle", "Central estimate", [middle, values && unit && unit !== DATE && h("span.unit", theirs(withUnit("", unit)))]],
    ["fifty", "50% interval", fifty],
    ["ninety", "90% interval", ninety],
  ];
}

export const present = ({ question, charted }) => distribution(question, charted);

export function standing({ question, open, charted }) {
  const { numeric } = question;
  if (!numeric.consensus) return null;
  const others = Object.values(question.by_group ?? {}).map((group) => group[charted]).filter(Boolean);
  const axis = valueAxis({ ...numeric, thresholds: [] }, numeric[charted], others);
  const cell = (values) => {
    const { middle, ninety } = summed(values, numeric.unit);
    return [middle, h("div.quiet.small", ninety)];
  };
  const unit = numeric.unit && numeric.unit !== DATE && [", in ", theirs(numeric.unit)];
  return [
    numeric.thresholds.length > 0 && thresholds(numeric, open),
    groups(question, numeric, {
      lead: ["Each central estimate, over its 90% interval", unit, `. The picture is of the ${charted}.`],
      pools: POOLS,
      cell,
      picture: (group) => intervals(group[charted], axis, numeric),
    }),
  ];
}

function thresholds({ thresholds: all, unit, value }, open) {
  const rows = all.map((threshold) => {
    const { at } = threshold;
    const alerts = open.filter(({ opened }) => opened.threshold === at).map(({ opened }) => alertBadge(opened));
    const name = theirs(sideOf("above", at, unit).replace(/^a/, "A"));
    return [at, [name, value != null && (value > at ? happenedBadge() : h("span.badge", "Did not happen")), alerts], asQuestion(threshold), 0];
  });
  return section("Thresholds", all.length, chances("Will it be", rows), h("div.foot", key(STRIP_KEY)));
}

export function scores({ numeric: { scores: scored, scale, unit } }) {
  if (!scored) return null;
  const inDays = unit === DATE && scale !== "log";
  const losses = (field) => amounts(POOLS.map((pool) => scored[pool][field] / (inDays ? DAY : 1)));
  const [final, daily, error] = ["wis", "daily_wis", "error"].map(losses);
  const held = ({ covered }) => (covered[50] ? "50% and 90%" : covered[90] ? "90% only" : "Neither");
  const headings = ["At the end", `Over ${words.counted(scored.days, "day")}`, "Error", "Intervals that held it"];
  const units = scale === "log" ? ", of logarithms" : inDays ? ", in days" : unit && [", in ", theirs(unit)];
  return section(
    ...["How the crowd did", null],
    h("p.lead", "Weighted interval scores", units, ": lower is better. The error is that of the central estimate."),
    table(
      "scores",
      [["Forecast"], ...headings.map((name) => [name, "number"])],
      POOLS.map((pool, i) => [pool, words.POOLS[pool], final[i], daily[i], error[i], held(scored[pool])]),
    ),
  );
}
