// The view of one forecaster: their record, their form and their calibration.

import { addressOf, chosen } from "./address.js";
import { get } from "./api.js";
import { $, h, show, svg, theirs } from "./dom.js";
import { healthBadges, signed } from "./leaderboard.js";
import { section, table } from "./parts.js";
import { tagged } from "./tags.js";
import { counted, number, percent, quoted, shortened } from "./words.js";

const [LEFT, TOP, SIDE] = [52, 10, 240]; // of the calibration plot
const HEALTH = {
  fine: "",
  degraded: "That is far below their usual, so the consensus leaves them out until it mends.",
  silent: "They used to answer, and have stopped.",
};
const UNSHOWN = { 403: "private", 404: "unranked" };

export async function load() {
  const { forecaster: id, tag } = chosen();
  try {
    const profile = await get("forecasters/", { id, ...tagged() });
    return { name: "forecaster", draw: () => draw(profile, tag) };
  } catch (error) {
    if (error.status in UNSHOWN) return { name: UNSHOWN[error.status] };
    throw error;
  }
}

/** Keep nothing out of sight, where it would outlast an erasure. */
export function leave() {
  show($("record"));
}

function draw({ ranking, ranked, calibration, intervals }, tag) {
  const { forecaster_id: id } = ranking;
  const arriving = !$("record").hasChildNodes();
  const whole = h("a.link", { href: addressOf({ forecaster: id }) }, "See their whole record");
  document.title = `${shortened(id)} · hullwatch`;
  show(
    $("record"),
    h("h1", { tabindex: -1 }, theirs(id)),
    h(
      "p.facts.quiet",
      healthBadges(ranking),
      `Ranked ${number(ranking.rank)} of ${number(ranked)}, on ${counted(ranking.questions, "resolved question")}`,
      tag && [" tagged ", quoted(tag), " · ", whole],
    ),
    h(
      "div.panels",
      h("div", panel("Record", record(ranking)), panel("Form", form(ranking))),
      calibration.length > 0 && panel("Calibration", plot(calibration)),
    ),
    intervals.length > 0 && held(intervals),
  );
  if (arriving) $("record").querySelector("h1").focus({ preventScroll: true });
}

const panel = (name, content) => h("section.panel", { "data-key": name }, h("h2", name), content);

const tiles = (figures) =>
  h("dl.tiles.figures", figures.map(([name, value, note]) => value && h("div", h("dt", name), h("dd", value, h("div.unit", note)))));

function record({ score, low, high, difference, coverage, brier, log_score: log, scaled_wis: wis }) {
  const lower = "lower is better";
  return [
    tiles([
      ["Score", signed(score), `${signed(low)} to ${signed(high)}`],
      ["Against the crowd", signed(difference), "higher is better"],
      ["Coverage", percent(coverage), "of the days"],
      ["Brier score", brier?.toFixed(3), lower],
      ["Log score", log?.toFixed(3), lower],
      ["Scaled interval score", wis?.toFixed(3), lower],
    ]),
    h("p.quiet.small", "Each question is scored on every day that their forecast stood. The score, with its 95% interval, is their lead over the crowd, drawn towards the typical forecaster’s for a short record."),
  ];
}

function form({ form: recent, usual_form: usual, health, holds_hull: holds }) {
  const holding = holds && " They alone keep many votes inside the hull, and so keep escapes from opening.";
  if (recent == null) return h("p.quiet", "It is too early to say. Form needs more questions that the others got right. ", HEALTH[health], holding);
  return [
    tiles([["Lately", percent(recent)], ["Usually", usual != null && percent(usual)]]),
    h("p.quiet.small", "Of the questions that the others got right, the share that they did too. ", HEALTH[health], holding),
  ];
}

function plot(bins) {
  const [x, y] = [(share) => LEFT + share * SIDE, (share) => TOP + (1 - share) * SIDE];
  const most = Math.max(...bins.map(({ questions }) => questions));
  const said = ({ questions, stated, happened }) => `Said ${percent(stated)}, and ${percent(happened)} came true, of ${counted(questions, "question")}.`;
  const picture = svg(
    "svg",
    { class: "calibration", viewBox: "0 0 310 292", role: "img", "aria-label": bins.map(said).join(" ") },
    [0, 0.25, 0.5, 0.75, 1].map((share) => [
      svg("path", { class: "grid", d: `M${x(0)} ${y(share)}H${x(1)}M${x(share)} ${y(0)}V${y(1)}` }),
      svg("text", { x: LEFT - 6, y: y(share) + 4, "text-anchor": "end" }, percent(share)),
      svg("text", { x: x(share), y: y(0) + 17, "text-anchor": "middle" }, percent(share)),
    ]),
    svg("path", { class: "tie", d: `M${x(0)} ${y(0)}L${x(1)} ${y(1)}` }),
    bins.map((bin) => svg("circle", { class: "average", cx: x(bin.stated), cy: y(bin.happened), r: 3 + 6 * Math.sqrt(bin.questions / most) }, svg("title", {}, said(bin)))),
    svg("text", { x: x(0.5), y: 288, "text-anchor": "middle" }, "They said"),
    svg("text", { transform: `translate(9 ${y(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "It came true"),
  );
  return [picture, h("p.quiet.small", "Their favourite outcomes, by how sure they were. A dot below the line was too sure, and a larger one has more questions.")];
}

function held(intervals) {
  const rows = intervals.map(({ questions, stated, happened }) => [stated, percent(stated), percent(happened), number(questions)]);
  const columns = [["Interval"], ["Held the value", "number"], ["Questions", "number"]];
  return section("On numeric questions", null, h("p.lead", "Intervals that hold the value less often than they say are too narrow."), table("scores", columns, rows));
}
