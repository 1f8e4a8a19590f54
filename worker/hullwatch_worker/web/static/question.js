// The view of one question.

import { addressOf, choose, chosen } from "./address.js";
import { alertTable } from "./alerts.js";
import { get } from "./api.js";
import { Chart } from "./chart.js";
import { $, h, show, theirs } from "./dom.js";
import { STRIP_KEY, alertBadge, key, statusBadge, strip, swatch, table, whyNoNumbers } from "./parts.js";
import { simplex } from "./simplex.js";
import { timeline } from "./timeline.js";
import * as words from "./words.js";

const FEW_OUTCOMES = 10;
const FEW_ALERTS = 10;
const MOST_FLAGS = 200;
const chart = new Chart($("chart"), drawReadout);
let shown = null; // {question, history, alerts, open, kinds, series, outcome}

$("outcome").addEventListener("change", ({ target }) => {
  choose({ outcome: shown.question.outcomes[target.value] }, { replace: true });
});
$("details").addEventListener("click", ({ target }) => {
  if (target.id === "all-outcomes") choose({ outcomes: chosen().outcomes ? "" : "all" }, { replace: true });
});
$("latest").addEventListener("click", () => chart.showLatest());

export async function load() {
  const id = chosen().question;
  try {
    const [question, history, alerts, open, learned] = await Promise.all([
      get("questions/", { id }),
      get("history/", { id }),
      get("alerts", { question_id: id, limit: MOST_FLAGS }),
      get("alerts", { question_id: id, state: "open", sort: "worth" }),
      get("learned"),
    ]);
    const fresh = { question, history, alerts, open: open.alerts, kinds: learned.kinds };
    return { name: "question", draw: () => draw(fresh) };
  } catch (error) {
    if (error.status === 404) return { name: "missing" };
    throw error;
  }
}

/** Keep nothing out of sight, where it would outlast an erasure. */
export function leave() {
  shown = null;
  chart.clear();
  for (const id of ["about", "chart-heading", "outcome", "readout", "simplex", "details"]) show($(id));
}

function draw(fresh) {
  const { question, history, alerts, open } = fresh;
  const { outcomes } = question;
  const arriving = shown?.question.question_id !== question.question_id;
  const preferred = [
    ...[chosen().outcome, !arriving && shown.outcome, open[0]?.opened.outcome],
    ...[outcomes.length > 2 && question.outcome, outcomes[words.headline(outcomes, question.consensus)]],
  ];
  if (arriving) chart.clear();
  shown = { ...fresh, series: timeline(history, alerts.alerts), outcome: preferred.find((name) => outcomes.includes(name)) };
  document.title = `${words.shortened(words.titleOf(question))} · hullwatch`;
  drawAbout();
  drawPictures();
  drawDetails();
  if (arriving) $("about").querySelector("h1").focus({ preventScroll: true });
}

function drawAbout() {
  const { question, open, kinds } = shown;
  const closing = question.status === "open" && question.closes_at;
  const facts = [
    words.counted(question.forecasters, "forecaster"),
    ["updated ", words.ago(question.ts)],
    closing && `${question.closed || new Date(closing) < Date.now() ? "closed" : "closes"} ${words.day(closing)}`,
    question.resolved_at && `${question.status} ${words.day(question.resolved_at)}`,
    question.title && ["id ", theirs(words.shortened(question.question_id))],
  ].filter(Boolean);
  const title = words.titleOf(question);
  show(
    $("about"),
    h(title.length > 160 ? "h1.long" : "h1", { tabindex: -1 }, theirs(title)),
    h("p.facts.quiet", statusBadge(question), facts.map((fact, i) => [i > 0 && " · ", fact])),
    open.map((episode) =>
      h(
        `div.callout.${episode.opened.level}`,
        h("p", alertBadge(episode.opened), words.evidence(episode)),
        h("p.quiet", words.WORTH[episode.opened.level], " ", words.trackRecord(episode.opened, kinds)),
      ),
    ),
  );
}

function drawPictures() {
  const { question, history, alerts, series, outcome } = shown;
  const { points } = series;
  const at = question.outcomes.indexOf(outcome);
  const drawn = points.some((point) => point.hull);
  show($("chart-heading"), "The crowd on ", words.quoted(outcome));
  show($("outcome"), question.outcomes.map((name, i) => h("option", { value: i }, name)));
  $("outcome").value = at;
  $("chart").hidden = $("legend").hidden = !drawn;
  $("simplex").hidden = question.outcomes.length !== 3 || !question.hull;
  show($("simplex"), !$("simplex").hidden && simplex(question, points));
  if (!drawn) {
    chart.clear();
    show($("chart-notes"), h("p.empty", `${whyNoNumbers(question)}.`));
    return;
  }
  chart.draw(series, at);
  const notes = [
    !question.hull && `${whyNoNumbers(question)} at present.`,
    "The band runs from the lowest forecast to the highest.",
    question.outcomes.length > 2 && "The vote can be within it and still escape along other outcomes.",
    points.some((point) => point.day) && "A past day shows its closing numbers.",
    points.some((point) => point.outside && !point.hull) && "The band has a gap where only an alert’s numbers were kept.",
    alerts.total > MOST_FLAGS && `Only the latest ${MOST_FLAGS} alerts are marked.`,
    history.earlier && `Days before ${words.day(history.earlier)} are not shown.`,
    "Times are UTC.",
  ];
  show(
    $("chart-notes"),
    h("div.foot", key({ escape: "Escape: the vote is outside the hull", alert: "Escape alert opened", ...(series.news.length && { news: "Shift or move" }) })),
    h("p.quiet.small", notes.filter(Boolean).join(" ")),
  );
}

/** The chart's legend, with the numbers under its cursor, or else the latest. */
function drawReadout(point, at, latest) {
  const tile = (name, value) => h("div", h("dt", swatch(name, true), STRIP_KEY[name]), h("dd", value));
  const when = latest ? "Latest" : point.day ? `End of ${words.day(point.day)}` : words.moment(point.ts);
  const where = point.outside != null && ` · the vote ${latest ? "is" : "was"} ${point.outside ? "outside" : "inside"} the hull`;
  $("legend").classList.toggle("past", !latest);
  show(
    $("readout"),
    h(
      "dl.tiles",
      ["consensus", "average", "vote"].map((pool) => tile(pool, words.percent(point[pool]?.[at]))),
      tile("hull", point.hull ? words.range(point.hull.low[at], point.hull.high[at]) : "–"),
    ),
    h("p.quiet.small", h("strong", when), ` · ${words.counted(point.forecasters, "forecaster")}`, where),
  );
}

function drawDetails() {
  const { question, alerts } = shown;
  show(
    $("details"),
    question.hull && question.outcomes.length > 2 && outcomes(question),
    alerts.total > 0 && episodes(alerts),
    question.scores && scores(question.scores),
  );
}

function outcomes(question) {
  const order = question.outcomes.map((_, i) => i);
  const many = order.length > FEW_OUTCOMES + 2;
  const likeliest = [...order].sort((a, b) => question.average[b] - question.average[a]);
  const kept = many && !chosen().outcomes ? likeliest.slice(0, FEW_OUTCOMES) : likeliest;
  const labelled = (name, figure) => [h("span.narrow.quiet", STRIP_KEY[name]), figure];
  const rows = (question.ordered ? order.filter((i) => kept.includes(i)) : kept).map((i) => [
    i,
    h(
      "div",
      theirs(question.outcomes[i]),
      question.outcomes[i] === question.outcome && h("span.badge.resolved", "Happened"),
    ),
    ...["consensus", "average", "vote"].map((pool) => labelled(pool, words.percent(question[pool]?.[i]))),
    labelled("hull", words.range(question.hull.low[i], question.hull.high[i])),
    strip(question, i),
  ]);
  const numbers = ["Consensus", "Average", "Vote"].map((name) => [name, "number"]);
  const toggle = chosen().outcomes ? `Show the likeliest ${FEW_OUTCOMES}` : `Show all ${order.length}`;
  return h(
    "section",
    { "data-key": "outcomes" },
    h("h2", "Outcomes ", h("span.count", order.length)),
    table("outcomes", [["Outcome", "name"], ...numbers, ["Hull", "number"], [h("span.unseen", "Picture"), "picture wide"]], rows),
    many && h("div.foot", h("button", { id: "all-outcomes", type: "button" }, toggle)),
  );
}

function episodes({ total, alerts }) {
  const href = addressOf({ view: "alerts", of: shown.question.question_id });
  return h(
    "section",
    { "data-key": "alerts" },
    h("h2", "Alerts ", h("span.count", words.number(total))),
    alertTable(alerts.slice(0, FEW_ALERTS)),
    total > FEW_ALERTS && h("div.foot", h("a.link", { href }, `See all ${words.number(total)}`)),
  );
}

function scores(scored) {
  const columns = [["Forecast"], ["At the end", "number"], [`Over ${words.counted(scored.days, "day")}`, "number"]];
  const rows = ["consensus", "average", "vote"].map((pool) => [
    ...[pool, STRIP_KEY[pool]],
    ...[scored[pool].final.brier.toFixed(3), scored[pool].daily.brier.toFixed(3)],
  ]);
  return h(
    "section",
    { "data-key": "scores" },
    h("h2", "How the crowd did"),
    h("p.lead", "Brier scores: 0 is perfect, and 2 is as wrong as can be."),
    table("scores", columns, rows),
  );
}
