// The first view: warnings, the list of questions, and what is known of the crowd.

import { download, get } from "./api.js";
import { $, h, show, theirs } from "./dom.js";
import { STRIP_KEY, key, pager, statusBadge, strip, table, whyNoNumbers } from "./parts.js";
import * as words from "./words.js";

const SIZES = { warnings: matchMedia("(width < 760px)").matches ? 3 : 6, questions: 25, forecasters: 10 };
const offsets = { warnings: 0, questions: 0, forecasters: 0 };

let place = null; // where the reader was when they followed a link

/** Keep nothing out of sight, where it would outlast an erasure. */
export function leave() {
  for (const id of ["warnings", "questions", "crowd"]) show($(id));
}

function returnToPlace() {
  const links = [...place.section.querySelectorAll("a")];
  links.find((link) => link.hash === place.hash)?.focus({ preventScroll: true });
  scrollTo(0, place.top);
  place = null;
}

export function start(refresh) {
  $("filters").addEventListener("input", () => {
    offsets.questions = 0;
    refresh();
  });
  $("home").addEventListener("click", ({ target }) => {
    const link = target.closest("a");
    if (link) place = { hash: link.hash, section: link.closest("section"), top: scrollY };
    const { turn, step } = target.dataset;
    if (!turn || target.hasAttribute("aria-disabled")) return;
    offsets[turn] = Math.max(offsets[turn] + step * SIZES[turn], 0);
    target.closest("section").scrollIntoView({ block: "start" });
    refresh();
  });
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
}

function filter() {
  const { search, show: which, sort } = Object.fromEntries(new FormData($("filters")));
  return { search, sort, ...Object.fromEntries(new URLSearchParams(which)) };
}

/** A list can shrink under its reader, who then gets its last page. */
async function page(list, path, query) {
  const offset = offsets[list];
  const reply = await get(path, { ...query, offset, limit: SIZES[list] });
  if (!offset || offset < reply.total) return { ...reply, pager: pager(list, offset, SIZES[list], reply.total) };
  offsets[list] = Math.max(Math.ceil(reply.total / SIZES[list]) - 1, 0) * SIZES[list];
  return page(list, path, query);
}

export async function load(status) {
  const wanted = filter();
  const [warnings, routine, questions, learned, leaders] = await Promise.all([
    page("warnings", "alerts", { state: "open", level: "warning" }),
    get("alerts", { state: "open", level: "routine", limit: 1 }),
    page("questions", "questions", wanted),
    get("learned"),
    status.leaderboard && page("forecasters", "leaderboard", {}),
  ]);
  if (!questions.total && !wanted.search && !wanted.status && !wanted.alert) return { name: "empty" };
  const draw = () => {
    const returning = !$("questions").hasChildNodes();
    drawWarnings(warnings, routine.total, learned.track_record);
    drawQuestions(questions);
    drawCrowd(learned.regime, leaders);
    if (returning && place) returnToPlace();
  };
  return { name: "home", draw };
}

function drawWarnings({ total, alerts, pager }, routine, record) {
  const lead = total
    ? `On these questions the vote has gone beyond the forecasts. ${words.WORTH.warning}`
    : "No warnings are open. One opens when a question’s vote goes beyond its forecasts.";
  const others = `${words.counted(routine, "routine alert")} ${routine === 1 ? "is" : "are"} open, marked in the list below.`;
  show(
    $("warnings"),
    h("h2", { id: "warnings-heading" }, "Warnings ", h(total ? "span.count.warning" : "span.count", words.number(total))),
    h("p.lead", lead),
    h("p.lead", h("strong", "Track record. "), words.trackRecord(record)),
    h("ul.cards", alerts.map(card)),
    h("div.foot", total > 0 && key(STRIP_KEY), pager),
    routine > 0 && h("p.lead.routine-note", others, " ", words.WORTH.routine),
  );
}

function card(episode) {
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
    h("p.quiet.small", words.counted(question.forecasters, "forecaster"), " · opened ", words.ago(opened.ts)),
  );
}

function drawQuestions({ total, questions, pager }) {
  const columns = [
    ["Question", "title"],
    ["Consensus", "chance"],
    [h("span.scale", h("span", "0%"), h("span", "50%"), h("span", "100%")), "picture"],
    ["Forecasters", "crowd number"],
    ["Updated", "when number"],
  ];
  show($("question-count"), words.number(total));
  show(
    $("questions"),
    total ? table("questions", columns, questions.map(row)) : h("p.empty", "No question matches."),
    h("div.foot", total > 0 && key(STRIP_KEY), pager),
  );
}

function row(question) {
  const at = words.headline(question.outcomes, question.consensus);
  const badge = statusBadge(question) || (question.alert_id && h("span.badge", "Alert"));
  const link = h("a.clamped", { href: words.linkTo(question) }, theirs(words.titleOf(question)));
  const chance = question.consensus && [
    h("strong", words.percent(question.consensus[at])),
    " ",
    h("span.quiet", theirs(question.outcomes[at])),
  ];
  return [
    question.question_id,
    h("div", link, badge),
    chance || h("span.quiet", "–"),
    strip(question, at) ?? h("span.quiet.small", whyNoNumbers(question)),
    [words.number(question.forecasters), h("span.narrow", question.forecasters === 1 ? " forecaster" : " forecasters")],
    words.ago(question.ts),
  ];
}

function drawCrowd(regime, leaders) {
  const signed = (score) => `${score < 0 ? "−" : "+"}${Math.abs(score).toFixed(3)}`;
  const columns = [["Forecaster", "name"], ["Questions", "number"], ["Score", "number"], ["95% interval", "number"]];
  const rows = (leaders?.forecasters ?? []).map(({ forecaster_id: id, questions, score, low, high }) => [
    ...[id, theirs(id), words.number(questions)],
    ...[signed(score), `${signed(low)} to ${signed(high)}`],
  ]);
  show(
    $("crowd"),
    h("h2", "This crowd"),
    h("p.lead", words.regime(regime)),
    leaders && [
      h("h3", "Leaderboard"),
      h("p.lead", rows.length
        ? "A score above zero beat the average on the same questions. The order follows the low end of the interval, so a short lucky run does not lead."
        : "Nobody has a score until a question resolves."),
      rows.length > 0 && table("leaders", columns, rows),
      h("div.foot", leaders.pager),
    ],
  );
}
