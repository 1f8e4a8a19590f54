// Numbers and records, in plain words. A test holds `percent`, `ending` and `headline` to wording.py.

import { addressOf } from "./address.js";
import { sideOf } from "./amounts.js";
import { h, theirs } from "./dom.js";
import { outcomeNow, subjectOf, wasRight } from "./episodes.js";
import { day, moment } from "./times.js";

const LONGEST_NAME = 60;
const BILLION = 1e9;
const FEWEST_FOR_VERDICT = 20; // resolved questions
const ENDINGS = {
  erased: "the question was erased",
  resolved: "the question was resolved",
  annulled: "the question was annulled",
  crowd: "too few forecasters remained",
  returned: "the vote came back within the range of the forecasts",
  switched: "the vote changed its favourite",
  withheld: "the question's numbers were withheld",
  retired: "the question was retired",
  settled: "it had run its course",
  disabled: "that kind of alert was switched off",
  removed: "its threshold or outcome was removed",
};

export const POOLS = { consensus: "Consensus", average: "Average", median: "Median", vote: "Vote" };
export const KINDS = { escape: "Escape", shift: "Shift", move: "Move" };
export const kindOf = (alert) => alert.kind ?? "escape"; // as 0.1.0 wrote them
export const WORTH = {
  warning: "A reason to look, not a prediction.",
  routine: "In this crowd, such alerts have been common or have added little.",
};

export const number = (n) => n.toLocaleString("en");
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

/** A half rounds up, and only a certainty shows as 0% or 100%. */
export function percent(share) {
  if (share == null) return "–";
  const billionths = Math.round(share * BILLION); // as a float, 0.575 is a little under 57.5%
  const whole = Math.round(billionths / (BILLION / 100));
  if (whole === 0 && billionths > 0) return "<1%";
  return whole === 100 && billionths < BILLION ? ">99%" : `${whole}%`;
}

export const points = (gap) => percent(gap).replace("%", /^<?1%/.test(percent(gap)) ? " point" : " points");

export function range(...ends) {
  const [low, high] = ends.map(percent);
  return low === high ? low : `${low.slice(0, -1)}${/^[<>]/.test(high) ? " to " : "–"}${high}`;
}

export function shortened(text, most = LONGEST_NAME) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}

export const quoted = (name) => ["“", theirs(name), "”"];

/** What an alert points to: an outcome, or a side of a threshold. */
export function outcomeOf(episode) {
  const { outcome, threshold, unit } = episode.opened;
  return threshold == null ? outcomeNow(episode) ?? outcome : sideOf(outcome, threshold, unit);
}

export const titleOf = (question) => question.title?.trim() || question.question_id;
export const linkTo = (question) => addressOf({ question: question.question_id });

/** The position of the outcome that sums a question up: its "yes", or else the likeliest. */
export function headline(outcomes, chances) {
  const affirmative = outcomes.filter((name) => /^(yes|true|1)$/i.test(name));
  if (outcomes.length === 2 && affirmative.length === 1) return outcomes.indexOf(affirmative[0]);
  return chances ? chances.indexOf(Math.max(...chances)) : 0;
}

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  let words = day(time);
  if (Math.abs(minutes) <= 1) words = "just now";
  else if (minutes > 0 && minutes < 60) words = `${minutes} min ago`;
  else if (minutes > 0 && minutes < 48 * 60) words = `${Math.floor(minutes / 60)} h ago`;
  return h("time", { datetime: time, title: moment(time) }, words);
}

function span(milliseconds) {
  const minutes = Math.round(milliseconds / 60_000);
  if (minutes < 1) return "under a minute";
  if (minutes < 120) return counted(minutes, "minute");
  return minutes < 48 * 60 ? counted(Math.round(minutes / 60), "hour") : counted(Math.round(minutes / 1440), "day");
}

/** What happened, in one sentence. */
export function evidence(episode) {
  const { opened } = episode;
  const outcome = quoted(outcomeOf(episode));
  const then = h("strong", percent(opened.average?.[opened.outcomes.indexOf(opened.outcome)]));
  if (opened.kind === "shift") {
    return ["The newest forecasts broke from the older ones towards ", outcome, ", while the average still gave it ", then, "."];
  }
  if (opened.kind === "move") {
    const took = span(Date.parse(opened.ts) - Date.parse(opened.since));
    return ["The average for ", outcome, " rose from ", h("strong", percent(opened.from)), " to ", then, ` in ${took}.`];
  }
  return escape(subjectOf(episode), outcomeNow(episode), outcome);
}

/** Why an open escape stands, by the question's numbers now. */
function escape(question, name, outcome) {
  const at = question.outcomes.indexOf(name);
  if (at < 0 || !question.hull) return ["The vote for ", outcome, " left the hull."];
  const [vote, high] = [question.vote[at], question.hull.high[at]];
  const share = [outcome, " has ", h("strong", percent(vote)), " of the vote"];
  if (vote <= high) return [share, ", and no blend of the forecasts splits the way the vote does."];
  if (percent(vote) === percent(high)) return [share, ", a little more than any forecaster gives it."];
  return [share, ", yet no forecaster gives it more than ", h("strong", percent(high)), "."];
}

/** The record of this alert's kind, by each question's first. */
export function trackRecord(alert, learned) {
  const kinds = alert.threshold == null ? learned.kinds : learned.numeric_kinds;
  const { kind, numeric, track_record: { resolved, right, expected } } = kinds.find((one) => one.kind === kindOf(alert));
  const such = `${KINDS[kind]}s${numeric ? " at thresholds" : ""}`;
  if (!resolved) return `${such} have no track record here yet.`;
  const record = `${such} here were right on ${number(right)} of ${counted(resolved, "resolved question")}`;
  const few = resolved < FEWEST_FOR_VERDICT ? ": too few to say whether to trust them" : "";
  return `${record} (${percent(right / resolved)}), where the average had said ${percent(expected)}${few}.`;
}

export function health({ fine = 0, degraded = 0, silent = 0 }) {
  const total = fine + degraded + silent;
  if (!total) return null;
  const among = `Of the ${counted(total, "forecaster")} with a record`;
  if (!degraded && !silent) return `${among}, none has been found degraded or silent.`;
  const are = (n) => `${n ? number(n) : "none"} ${n > 1 ? "are" : "is"}`;
  return `${among}, ${are(degraded)} degraded and ${are(silent)} silent.`;
}

export const ending = (reason, kind) =>
  reason === "switched" && kind === "move" ? "a further move replaced it" : ENDINGS[reason] ?? "it no longer holds";

export function fate(episode) {
  const [{ opened, closed }, right] = [episode, wasRight(episode)];
  if (!closed) return "Still open";
  const verdict = right == null ? "" : right ? "right" : "wrong";
  if (closed.reason === "resolved") return verdict ? `Resolved: it was ${verdict}` : "Resolved, then taken back";
  const why = ending(closed.reason, opened.kind).replace(/^./, (first) => first.toUpperCase());
  return verdict ? `${why}; in the end the alert was ${verdict}` : why;
}

/** It rests on other questions than the track record or the list, so it says which. */
export function regime({ verdict, questions }) {
  const basis = `${counted(questions, "resolved question")} with three or more forecasters`;
  if (questions < FEWEST_FOR_VERDICT) {
    return `It is too early to say whether these forecasters hold different evidence or share the same. That takes at least ${FEWEST_FOR_VERDICT} resolved questions with three or more forecasters, and so far there ${questions === 1 ? "is" : "are"} ${questions || "none"}.`;
  }
  if (verdict === "interpreted") {
    return `On the ${basis}, the average has been too cautious, as it is when people hold different evidence. The truth can then lie beyond all of their forecasts.`;
  }
  if (verdict === "generated") {
    return `On the ${basis}, the average has needed little or no sharpening, as when people share the same evidence.`;
  }
  return `The ${basis} do not settle whether these forecasters hold different evidence or share the same. It may be some of each.`;
}
