// The first view: warnings, the list of questions, and what is known of the crowd.

import { addressOf, bind, restore } from "./address.js";
import { DATE } from "./amounts.js";
import { download, get } from "./api.js";
import { valueAxis } from "./axis.js";
import { $, h, show, theirs } from "./dom.js";
import { outcomeNow, subjectOf } from "./episodes.js";
import { leaderboard } from "./leaderboard.js";
import { paged } from "./lists.js";
import { STRIP_KEY, intervals, key, levelBadge, statusBadge, strip, table, tagLinks, whyNoNumbers } from "./parts.js";
import { distanceOf, summed } from "./quantiles.js";
import { commonestTags, tagged } from "./tags.js";
import { day } from "./times.js";
import * as words from "./words.js";

const WARNINGS = { name: "warnings", of: "warnings", size: matchMedia("(width < 760px)").matches ? 3 : 6 };
const QUESTIONS = { of: "questions", size: 25 };
const LEADERS = { name: "leaders", of: "forecasters", size: 10 };
const FEW_TAGS = 4;
const FILTERS = {
  all: {},
  open: { status: "open" },
  alert: { alert: true },
  numeric: { numeric: true },
  closed: { status: "closed" },
  resolved: { status: "resolved" },
  annulled: { status: "annulled" },
};
// The last column shows what the list is in order of: its heading, its label on a phone, and a cell.
const UPDATED = ["Updated", "", ({ ts }) => words.ago(ts)];
const LAST_COLUMNS = {
  escape: ["Outside by", "Outside by: ", (question) => outsideBy(distanceOf(question))],
  deadline: ["Deadline", "Deadline: ", ({ closes_at: time }) => (time ? day(time) : "none")],
};

const outsideBy = (distance) => (distance ? words.points(distance) : distance === 0 ? "inside" : "–");

/** Keep nothing out of sight, where it would outlast an erasure. */
export function leave() {
  for (const id of ["warning-list", "questions", "crowd"]) show($(id));
}

bind($("filters"), "page");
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
  return { search, sort, ...FILTERS[which], ...tagged() };
}

export async function load(status) {
  const wanted = filter();
  const { kind } = restore($("warning-filters"));
  const open = { state: "open", ...(kind && { kind }), ...tagged() };
  const [warnings, routine, questions, learned, leaders, tags] = await Promise.all([
    paged(WARNINGS, "alerts", { ...open, level: "warning", sort: "worth" }),
    get("alerts", { ...open, level: "routine", limit: 1 }),
    paged(QUESTIONS, "questions", wanted),
    get("learned"),
    status.leaderboard && paged(LEADERS, "leaderboard", tagged()),
    commonestTags(),
  ]);
  if (!questions.total && !["search", "status", "alert", "numeric", "tag"].some((name) => wanted[name])) return { name: "empty" };
  const draw = () => {
    drawWarnings(warnings, routine.total, learned, kind);
    drawQuestions(questions, LAST_COLUMNS[wanted.sort] ?? UPDATED);
    drawCrowd(learned, leaders, wanted.tag);
  };
  return { name: "home", draw, tags };
}

function drawWarnings({ total, alerts, pager }, routine, learned, only) {
  const lead = total
    ? `Each is a reason to look, not a prediction.${only ? "" : " The kinds with the best record here come first."}`
    : `No warnings ${only ? "of this kind " : ""}are open.`;
  const others = `${words.counted(routine, "routine alert")} ${routine === 1 ? "is" : "are"} open, marked in the list below.`;
  show($("warnings-heading"), "Warnings ", h(total ? "span.count.warning" : "span.count", words.number(total)));
  show(
    $("warning-list"),
    h("p.lead", lead, " ", h("a.link", { href: addressOf({ view: "alerts", ...tagged() }) }, "See all alerts, and their track records")),
    h("ul.cards", alerts.map((episode) => card(episode, learned))),
    h("div.foot", total > 0 && key(STRIP_KEY), pager),
    routine > 0 && h("p.lead.routine-note", others, " ", words.WORTH.routine),
  );
}

function card(episode, learned) {
  const [{ opened, question }, subject] = [episode, subjectOf(episode)];
  const at = subject.outcomes.indexOf(outcomeNow(episode));
  const figure = (pool, name) => subject[pool] && h("span", name, h("strong", words.percent(subject[pool][at])));
  return h(
    "li.card",
    { "data-key": opened.alert_id },
    h("h3.clamped", h("a", { href: words.linkTo(question) }, theirs(words.titleOf(question)))),
    h("p", words.evidence(episode)),
    at >= 0 && strip(subject, at),
    h("p.figures", at >= 0 && [figure("consensus", "Consensus "), figure("average", "Average ")]),
    h("p.quiet.small", h("span.badge.warning", words.KINDS[words.kindOf(opened)]), " ", words.ago(opened.ts), " · ", words.counted(question.forecasters, "forecaster")),
    h("p.quiet.small.record", words.trackRecord(opened, learned)),
  );
}

function drawQuestions({ total, questions, alerts, pager }, [heading, label, cell]) {
  const [numeric, categorical] = [true, false].map((wanted) => questions.some((one) => Boolean(one.numeric) === wanted));
  const columns = [
    ["Question", "title"],
    ["Consensus", "chance"],
    [categorical ? h("span.scale", h("span", "0%"), h("span", "50%"), h("span", "100%")) : "90% interval", "picture"],
    ["Forecasters", "crowd number"],
    [heading, "when number"],
  ];
  const rows = questions.map((question) => [...row(question, alerts), [h("span.narrow", label), cell(question)]]);
  show($("question-count"), words.number(total));
  show(
    $("questions"),
    total ? table("questions", columns, rows) : h("p.empty", "No question matches."),
    h("div.foot", key({ ...(categorical && STRIP_KEY), ...(numeric && { fifty: "50% interval", ninety: "90% interval" }) }), pager),
  );
}

function row(question, alerts) {
  const levels = alerts.filter((alert) => alert.question_id === question.question_id).map((alert) => alert.level);
  const badges = [statusBadge(question), levels.length > 0 && levelBadge(levels.includes("warning") ? "warning" : "routine")];
  const link = h("a.clamped", { href: words.linkTo(question) }, theirs(words.titleOf(question)));
  const [figure, name, picture] = (question.numeric ? numericCells : categoricalCells)(question) ?? [];
  const more = question.tags?.length - FEW_TAGS;
  return [
    question.question_id,
    [h("div", link, badges), question.tags && h("p.tags", tagLinks(question.tags.slice(0, FEW_TAGS)), more > 0 && `+${more}`)],
    figure ? [h("strong", figure), " ", name && h(name.length > 24 ? "span.quiet.long" : "span.quiet", theirs(name))] : h("span.quiet", "–"),
    picture ?? h("span.quiet.small", whyNoNumbers(question)),
    [words.number(question.forecasters), h("span.narrow", question.forecasters === 1 ? " forecaster" : " forecasters")],
  ];
}

/** The consensus, what it is of, and a picture. */
function categoricalCells(question) {
  const at = words.headline(question.outcomes, question.consensus);
  return [question.consensus && words.percent(question.consensus[at]), question.outcomes[at], strip(question, at)];
}

/** Each has a scale of its own, so the picture's ends are labelled. */
function numericCells({ numeric: { consensus, unit, scale } }) {
  if (!consensus) return null;
  const { middle, ends } = summed(consensus, unit);
  const picture = intervals(consensus, valueAxis({ scale }, consensus), { unit });
  return [middle, unit !== DATE && unit, h("div.ended", picture, ends[0] !== ends[1] && ends.map((end) => h("span", { "aria-hidden": "true" }, end)))];
}

function drawCrowd({ regime, health }, leaders, tag) {
  show($("crowd"), h("h2", "This crowd"), h("p.lead", words.regime(regime)), h("p.lead", words.health(health)), leaders && leaderboard(leaders, tag));
}
