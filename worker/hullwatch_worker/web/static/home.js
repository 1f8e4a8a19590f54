// The first view: warnings, the list of questions, and what is known of the crowd.

import { bind, restore } from "./address.js";
import { download, get } from "./api.js";
import { $, h, show, theirs } from "./dom.js";
import { paged } from "./lists.js";
import { STRIP_KEY, key, levelBadge, statusBadge, strip, table, whyNoNumbers } from "./parts.js";
import * as words from "./words.js";

const WARNINGS = { name: "warnings", of: "warnings", size: matchMedia("(width < 760px)").matches ? 3 : 6 };
const QUESTIONS = { of: "questions", size: 25 };
const LEADERS = { name: "leaders", of: "forecasters", size: 10 };
const FILTERS = {
  all: {},
  open: { status: "open" },
  alert: { alert: true },
  closed: { status: "closed" },
  resolved: { status: "resolved" },
  annulled: { status: "annulled" },
};
// The last column shows what the list is in order of: its heading, its label on a phone, and a cell.
const UPDATED = ["Updated", "", ({ ts }) => words.ago(ts)];
const LAST_COLUMNS = {
  escape: ["Outside by", "Outside by: ", ({ hull }) => (hull?.outside ? words.points(hull.distance) : hull ? "inside" : "–")],
  deadline: ["Deadline", "Deadline: ", ({ closes_at: time }) => (time ? words.day(time) : "none")],
};

/** Keep nothing out of sight, where it would outlast an erasure. */
export function leave() {
  for (const id of ["warning-list", "questions", "crowd"]) show($(id));
}

bind($("filters"));
bind($("warning-filters"), WARNINGS.name);
$("download").addEventListener("click", async ({ target }) => {
  if (target.hasAttribute("aria-disabled")) return;
  target.setAttribute("aria-disabled", "true");
  target.textContent = "Downloading…";
  target.textContent = await download("questions.csv", filter()).then(
    () => "Download CSV",
    () => "Download failed: try again",
  );
  target.removeAttribute("aria-disabled");
});

function filter() {
  const { search, show: which, sort } = restore($("filters"));
  return { search, sort, ...FILTERS[which] };
}

export async function load(status) {
  const wanted = filter();
  const { kind } = restore($("warning-filters"));
  const open = { state: "open", ...(kind && { kind }) };
  const [warnings, routine, questions, learned, leaders] = await Promise.all([
    paged(WARNINGS, "alerts", { ...open, level: "warning", sort: "worth" }),
    get("alerts", { ...open, level: "routine", limit: 1 }),
    paged(QUESTIONS, "questions", wanted),
    get("learned"),
    status.leaderboard && paged(LEADERS, "leaderboard", {}),
  ]);
  if (!questions.total && !wanted.search && !wanted.status && !wanted.alert) return { name: "empty" };
  const draw = () => {
    drawWarnings(warnings, routine.total, learned.kinds, kind);
    drawQuestions(questions, LAST_COLUMNS[wanted.sort] ?? UPDATED);
    drawCrowd(learned, leaders);
  };
  return { name: "home", draw };
}

function drawWarnings({ total, alerts, pager }, routine, kinds, only) {
  const lead = total
    ? `Each is a reason to look, not a prediction.${only ? "" : " The kinds with the best record here come first."}`
    : `No warnings ${only ? "of this kind " : ""}are open.`;
  const others = `${words.counted(routine, "routine alert")} ${routine === 1 ? "is" : "are"} open, marked in the list below.`;
  show($("warnings-heading"), "Warnings ", h(total ? "span.count.warning" : "span.count", words.number(total)));
  show(
    $("warning-list"),
    h("p.lead", lead, " ", h("a.link", { href: "#view=alerts" }, "See all alerts, and their track records")),
    h("ul.cards", alerts.map((episode) => card(episode, kinds))),
    h("div.foot", total > 0 && key(STRIP_KEY), pager),
    routine > 0 && h("p.lead.routine-note", others, " ", words.WORTH.routine),
  );
}

function card(episode, kinds) {
  const { opened, question } = episode;
  const at = question.outcomes.indexOf(opened.outcome);
  const figure = (pool, name) => question[pool] && h("span", name, h("strong", words.percent(question[pool][at])));
  return h(
    "li.card",
    { "data-key": opened.alert_id },
    h("h3.clamped", h("a", { href: words.linkTo(question) }, theirs(words.titleOf(question)))),
    h("p", words.evidence(episode)),
    at >= 0 && strip(question, at),
    h("p.figures", at >= 0 && [figure("consensus", "Consensus "), figure("average", "Average ")]),
    h("p.quiet.small", h("span.badge.warning", words.KINDS[words.kindOf(opened)]), " ", words.ago(opened.ts), " · ", words.counted(question.forecasters, "forecaster")),
    h("p.quiet.small.record", words.trackRecord(opened, kinds)),
  );
}

function drawQuestions({ total, questions, alerts, pager }, [heading, label, cell]) {
  const columns = [
    ["Question", "title"],
    ["Consensus", "chance"],
    [h("span.scale", h("span", "0%"), h("span", "50%"), h("span", "100%")), "picture"],
    ["Forecasters", "crowd number"],
    [heading, "when number"],
  ];
  const rows = questions.map((question) => [...row(question, alerts), [h("span.narrow", label), cell(question)]]);
  show($("question-count"), words.number(total));
  show(
    $("questions"),
    total ? table("questions", columns, rows) : h("p.empty", "No question matches."),
    h("div.foot", total > 0 && key(STRIP_KEY), pager),
  );
}

function row(question, alerts) {
  const at = words.headline(question.outcomes, question.consensus);
  const levels = alerts.filter((alert) => alert.question_id === question.question_id).map((alert) => alert.level);
  const badges = [statusBadge(question), levels.length > 0 && levelBadge(levels.includes("warning") ? "warning" : "routine")];
  const link = h("a.clamped", { href: words.linkTo(question) }, theirs(words.titleOf(question)));
  const chance = question.consensus && [
    h("strong", words.percent(question.consensus[at])),
    " ",
    h(question.outcomes[at].length > 24 ? "span.quiet.long" : "span.quiet", theirs(question.outcomes[at])),
  ];
  return [
    question.question_id,
    h("div", link, badges),
    chance || h("span.quiet", "–"),
    strip(question, at) ?? h("span.quiet.small", whyNoNumbers(question)),
    [words.number(question.forecasters), h("span.narrow", question.forecasters === 1 ? " forecaster" : " forecasters")],
  ];
}

function drawCrowd({ regime, health }, leaders) {
  const signed = (score) => `${score < 0 ? "−" : "+"}${Math.abs(score).toFixed(3)}`;
  const columns = [["Forecaster", "name"], ["Questions", "number"], ["Score", "number"], ["95% interval", "number wide"], ["Form", "number"]];
  const rows = (leaders?.forecasters ?? []).map((one) => [
    one.forecaster_id,
    h(
      "div",
      theirs(one.forecaster_id),
      one.health !== "fine" && h(one.health === "degraded" ? "span.badge.warning" : "span.badge", one.health),
      one.holds_hull && h("span.badge", "holds the hull"),
    ),
    ...[words.number(one.questions), signed(one.score), `${signed(one.low)} to ${signed(one.high)}`],
    [words.percent(one.form), one.form != null && one.usual_form != null && h("div.quiet.small", `usually ${words.percent(one.usual_form)}`)],
  ]);
  show(
    $("crowd"),
    h("h2", "This crowd"),
    h("p.lead", words.regime(regime)),
    h("p.lead", words.health(health)),
    leaders && [
      h("h3", "Leaderboard"),
      h("p.lead", rows.length
        ? "A score above zero beat the average on the same questions. The order follows the low end of the interval, so a short lucky run does not lead. Whoever holds the hull alone keeps many votes inside it, and so keeps escapes from opening."
        : "Nobody has a score until a question resolves."),
      rows.length > 0 && table("leaders", columns, rows),
      h("div.foot", leaders.pager),
    ],
  );
}
