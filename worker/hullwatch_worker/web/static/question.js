// The view of one question.

import { get } from "./api.js";
import { Chart, pointsOf } from "./chart.js";
import { $, h, show, theirs } from "./dom.js";
import { STRIP_KEY, key, levelBadge, statusBadge, strip, swatch, table, whyNoNumbers } from "./parts.js";
import { simplex } from "./simplex.js";
import * as words from "./words.js";

const FEW_OUTCOMES = 10;
const chart = new Chart($("chart"), drawReadout);
let shown = null; // {question, history, alerts, record, points}, with what the reader has chosen

$("outcome").addEventListener("change", ({ target }) => {
  shown.outcome = shown.question.outcomes[target.value];
  drawPictures();
});
$("details").addEventListener("click", ({ target }) => {
  if (target.id !== "all-outcomes") return;
  shown.everyOutcome = !shown.everyOutcome;
  drawDetails();
});

export async function load(id) {
  try {
    const [question, history, alerts, learned] = await Promise.all([
      get("questions/", { id }),
      get("history/", { id }),
      get("alerts", { question_id: id, limit: 50 }),
      get("learned"),
    ]);
    return { name: "question", draw: () => draw({ question, history, alerts, record: learned.track_record }) };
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
  const { question, alerts } = fresh;
  const arriving = shown?.question.question_id !== question.question_id;
  shown = { ...(arriving ? {} : shown), ...fresh, points: pointsOf(fresh.history) };
  const open = alerts.alerts.find((episode) => !episode.closed);
  if (!question.outcomes.includes(shown.outcome)) {
    const named = open?.opened.outcome ?? (question.outcomes.length > 2 && question.outcome);
    shown.outcome = question.outcomes.includes(named) ? named : question.outcomes[words.headline(question.outcomes, question.consensus)];
  }
  document.title = `${words.shortened(words.titleOf(question))} · hullwatch`;
  drawAbout(open);
  drawPictures();
  drawDetails();
  if (arriving) {
    scrollTo(0, 0);
    $("about").querySelector("h1").focus({ preventScroll: true });
  }
}

function drawAbout(open) {
  const { question, record } = shown;
  const closing = question.status === "open" && question.closes_at;
  const facts = [
    words.counted(question.forecasters, "forecaster"),
    ["updated ", words.ago(question.ts)],
    closing && `${new Date(closing) < Date.now() ? "closed" : "closes"} ${words.day(closing)}`,
    question.resolved_at && `${question.status} ${words.day(question.resolved_at)}`,
    question.title && ["id ", theirs(words.shortened(question.question_id))],
  ].filter(Boolean);
  const title = words.titleOf(question);
  show(
    $("about"),
    h(title.length > 160 ? "h1.long" : "h1", { tabindex: -1 }, theirs(title)),
    h("p.facts.quiet", statusBadge(question), facts.map((fact, i) => [i > 0 && " · ", fact])),
    open &&
      h(
        `div.callout.${open.opened.level}`,
        h("p", levelBadge(open.opened.level), words.evidence(open)),
        h("p.quiet", words.WORTH[open.opened.level], " ", words.trackRecord(record)),
      ),
  );
}

function drawPictures() {
  const { question, history, alerts, points, outcome } = shown;
  const at = question.outcomes.indexOf(outcome);
  const drawn = points.some((point) => point.hull);
  show($("chart-heading"), "The crowd on ", words.quoted(outcome));
  show($("outcome"), question.outcomes.map((name, i) => h("option", { value: i }, words.shortened(name, 40))));
  $("outcome").value = at;
  $("chart").hidden = $("readout").hidden = !drawn;
  $("simplex").hidden = question.outcomes.length !== 3 || !question.hull;
  show($("simplex"), !$("simplex").hidden && simplex(question, points));
  if (!drawn) {
    chart.clear();
    show($("chart-notes"), h("p.empty", `${whyNoNumbers(question)}.`));
    return;
  }
  chart.draw(points, at, alerts.alerts.map(({ opened }) => Date.parse(opened.ts) / 1000));
  const notes = [
    !question.hull && `${whyNoNumbers(question)} at present.`,
    "The band runs from the lowest forecast to the highest.",
    question.outcomes.length > 2 && "The vote can be within it and still escape along other outcomes.",
    history.earlier && `Days before ${words.day(history.earlier)} are not shown.`,
    "Times are UTC.",
  ];
  show(
    $("chart-notes"),
    h("div.foot", key({ escape: "Escape: the vote is outside the hull", alert: "Alert opened" })),
    h("p.quiet.small", notes.filter(Boolean).join(" ")),
  );
}

/** The chart's legend, with the numbers under its cursor, or else the latest. */
function drawReadout(point, at, latest) {
  const tile = (name, value) => h("div", h("dt", swatch(name, true), STRIP_KEY[name]), h("dd", value));
  const when = latest ? "Latest" : point.day ? `End of ${words.day(point.day)}` : words.moment(point.ts);
  const where = point.hull && ` · the vote is ${point.hull.outside ? "outside" : "inside"} the hull`;
  show(
    $("readout"),
    h(
      "dl.tiles",
      ["consensus", "average", "vote"].map((pool) => tile(pool, words.percent(point[pool]?.[at]))),
      tile("hull", point.hull ? words.range(point.hull.low[at], point.hull.high[at]) : "–"),
    ),
    h("p.quiet.small", `${when} · ${words.counted(point.forecasters, "forecaster")}`, where),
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
  const kept = many && !shown.everyOutcome ? likeliest.slice(0, FEW_OUTCOMES) : likeliest;
  const rows = (question.ordered ? order.filter((i) => kept.includes(i)) : kept).map((i) => [
    i,
    h(
      "div",
      h("span.clamped", { title: question.outcomes[i] }, theirs(question.outcomes[i])),
      question.outcomes[i] === question.outcome && h("span.badge.resolved", "Happened"),
    ),
    ...["consensus", "average", "vote"].map((pool) => words.percent(question[pool]?.[i])),
    words.range(question.hull.low[i], question.hull.high[i]),
    strip(question, i),
  ]);
  const numbers = ["Consensus", "Average", "Vote"].map((name) => [name, "number"]);
  const toggle = shown.everyOutcome ? `Show the likeliest ${FEW_OUTCOMES}` : `Show all ${order.length}`;
  return h(
    "section",
    { "data-key": "outcomes" },
    h("h2", "Outcomes ", h("span.count", order.length)),
    table("outcomes", [["Outcome", "name"], ...numbers, ["Hull", "number wide"], [h("span.unseen", "Picture"), "picture wide"]], rows),
    many && h("div.foot", h("button", { id: "all-outcomes", type: "button" }, toggle)),
  );
}

function episodes({ total, alerts }) {
  const columns = [["Opened"], ["Level", "wide"], ["Vote for", "name"], ["Consensus then", "number wide"], ["Ending"]];
  const rows = alerts.map((episode) => {
    const { alert_id: id, ts, level, outcome, probability } = episode.opened;
    return [id, words.moment(ts), levelBadge(level), h("span.clamped", theirs(outcome)), words.percent(probability), words.fate(episode)];
  });
  return h(
    "section",
    { "data-key": "alerts" },
    h("h2", "Alerts ", h("span.count", words.number(total))),
    table("alerts", columns, rows),
    total > alerts.length && h("p.quiet.small", `These are the latest ${alerts.length}.`),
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
