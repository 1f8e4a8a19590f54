// The parts of a question's view that are about outcomes. One outcome is `charted` at a time.

import { chosen } from "./address.js";
import { h, theirs } from "./dom.js";
import { outcomeNow } from "./episodes.js";
import { groups } from "./groups.js";
import { STRIP_KEY, labelled, section, strip, table } from "./parts.js";
import { simplex } from "./simplex.js";
import * as words from "./words.js";

const FEW_OUTCOMES = 10;
const POOLS = ["consensus", "average", "vote"];

export function menu({ question: { outcomes, outcome, consensus }, open }) {
  const preferred = [open[0] && outcomeNow(open[0]), outcomes.length > 2 && outcome, outcomes[words.headline(outcomes, consensus)]];
  return { name: "outcome", label: "Outcome to chart", options: outcomes, preferred };
}

export const heading = ({ charted }) => ["The crowd on ", words.quoted(charted)];

/** The hull as a band, with the average, the consensus and the vote running through it. */
export function picture({ question, series, charted }) {
  const at = question.outcomes.indexOf(charted);
  const edge = (end) => ({ colour: "hull-edge", width: 1, of: (point) => point.hull?.[end][at] });
  const pool = (name, width, dashed) => ({ colour: name, width, dashed, of: (point) => point[name]?.[at] });
  return {
    name: "hull",
    lines: [edge("high"), edge("low"), pool("vote", 2.5), pool("average", 2), pool("consensus", 2, true)],
    bands: [[0, 1, "hull"]],
    ticks: [0, 0.25, 0.5, 0.75, 1].map((place) => ({ place, words: words.percent(place) })),
    escape: ({ vote, hull }) => [vote[at], Math.min(Math.max(vote[at], hull.low[at]), hull.high[at])],
    key: { escape: "Escape: the vote is outside the hull" },
    notes: [
      "The band runs from the lowest forecast to the highest.",
      question.outcomes.length > 2 && "The vote can be within it and still escape along other outcomes.",
      series.points.some((point) => point.outside && !point.hull) && "The band has a gap where only an alert’s numbers were kept.",
    ],
  };
}

export const tilesClass = () => "tiles";

export function tiles(point, { question, charted }) {
  const at = question.outcomes.indexOf(charted);
  return [
    ...POOLS.map((pool) => [pool, STRIP_KEY[pool], words.percent(point[pool]?.[at])]),
    ["hull", "Hull", point.hull ? words.range(point.hull.low[at], point.hull.high[at]) : "–"],
  ];
}

export const present = ({ question, series }) => question.outcomes.length === 3 && simplex(question, series.points);

export function standing({ question, charted }) {
  if (!question.hull) return null;
  const at = question.outcomes.indexOf(charted);
  return [
    question.outcomes.length > 2 && outcomes(question),
    (question.by_group || question.pools) &&
      groups(question, question, {
        lead: ["The chance of ", words.quoted(charted), "."],
        pools: POOLS,
        cell: (shares) => words.percent(shares[at]),
        picture: (group) => strip(group, at),
      }),
  ];
}

/** The table of outcomes, and of thresholds. Each row is [key, name, a question, one of its outcomes]. */
export function chances(heading, rows) {
  const numbers = [...POOLS, "hull"].map((name) => [STRIP_KEY[name], "number"]);
  const cells = ([id, name, question, i]) => [
    ...[id, h("div", name)],
    ...POOLS.map((pool) => labelled(STRIP_KEY[pool], words.percent(question[pool]?.[i]))),
    labelled("Hull", question.hull ? words.range(question.hull.low[i], question.hull.high[i]) : "–"),
    strip(question, i),
  ];
  return table("outcomes", [[heading, "name"], ...numbers, [h("span.unseen", "Picture"), "picture wide"]], rows.map(cells));
}

export const happenedBadge = () => h("span.badge.resolved", "Happened");

function outcomes(question) {
  const order = question.outcomes.map((_, i) => i);
  const many = order.length > FEW_OUTCOMES + 2;
  const likeliest = order.toSorted((a, b) => question.average[b] - question.average[a]);
  const kept = many && !chosen().outcomes ? likeliest.slice(0, FEW_OUTCOMES) : likeliest;
  const name = (i) => [theirs(question.outcomes[i]), question.outcomes[i] === question.outcome && happenedBadge()];
  const rows = (question.ordered ? order.filter((i) => kept.includes(i)) : kept).map((i) => [i, name(i), question, i]);
  const toggle = chosen().outcomes ? `Show the likeliest ${FEW_OUTCOMES}` : `Show all ${order.length}`;
  return section(
    ...["Outcomes", order.length, chances("Outcome", rows)],
    many && h("div.foot", h("button", { id: "all-outcomes", type: "button" }, toggle)),
  );
}

export function scores({ scores: scored }) {
  if (!scored) return null;
  const columns = [["Forecast"], ["At the end", "number"], [`Over ${words.counted(scored.days, "day")}`, "number"]];
  const rows = POOLS.map((pool) => [pool, STRIP_KEY[pool], scored[pool].final.brier.toFixed(3), scored[pool].daily.brier.toFixed(3)]);
  return section("How the crowd did", null, h("p.lead", "Brier scores: 0 is perfect, and 2 is as wrong as can be."), table("scores", columns, rows));
}
