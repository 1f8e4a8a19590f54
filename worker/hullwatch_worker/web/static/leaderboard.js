// The forecasters, the best first.

import { addressOf } from "./address.js";
import { h, theirs } from "./dom.js";
import { table } from "./parts.js";
import { number, percent, quoted } from "./words.js";

export const signed = (score) => `${score <= -0.0005 ? "−" : "+"}${Math.abs(score).toFixed(3)}`;

export const healthBadges = ({ health, holds_hull: holds }) => [
  health !== "fine" && h(health === "degraded" ? "span.badge.warning" : "span.badge", health),
  holds && h("span.badge", "holds the hull"),
];

export function leaderboard({ forecasters, pager }, tag) {
  const columns = [
    ...[["Rank", "rank number"], ["Forecaster", "name"], ["Score", "number"], ["95% interval", "number wide"]],
    ...[["Questions", "number"], ["Coverage", "number wide"], ["Form", "number wide"]],
  ];
  const rows = forecasters.map((one) => [
    ...[one.forecaster_id, number(one.rank)],
    h("div", h("a.link", { href: addressOf({ forecaster: one.forecaster_id, tag }) }, theirs(one.forecaster_id)), healthBadges(one)),
    ...[signed(one.score), `${signed(one.low)} to ${signed(one.high)}`],
    ...[number(one.questions), percent(one.coverage), percent(one.form)],
  ]);
  const lead = rows.length
    ? "A score above zero beat the crowd’s average, day by day, which few do. A short record, or one that covers few of the days, is drawn towards the typical forecaster’s."
    : "Nobody has a score until a question resolves.";
  return [
    h("h3", "Leaderboard", tag && [" for ", quoted(tag)]),
    h("p.lead", lead),
    rows.length > 0 && table("leaders", columns, rows),
    h("div.foot.under-leaders", pager),
  ];
}
