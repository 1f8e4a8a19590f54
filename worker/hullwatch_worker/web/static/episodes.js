// An alert, read against its question as that is now.

import { SIDES, asQuestion } from "./quantiles.js";

/** The outcomes and present numbers that it is about: its threshold's, or else its question's. */
export const subjectOf = ({ opened, question }) =>
  opened.threshold == null ? question : asQuestion(question.numeric?.thresholds.find(({ at }) => at === opened.threshold));

/** The present name of the outcome that it points to, if that can be told. A renamed one keeps its place. */
export function outcomeNow(episode) {
  const [{ opened, closed }, { outcomes }] = [episode, subjectOf(episode)];
  const known = [opened.outcome, closed?.outcome].find((name) => outcomes.includes(name));
  if (known != null || closed) return known;
  // A removal moves the later outcomes up, and no record names its heir.
  const inPlace = (name, at) => at < outcomes.length && (outcomes[at] === name || !outcomes.includes(name));
  const inItsPlace = outcomes[opened.outcomes.indexOf(opened.outcome)];
  return opened.outcomes.every(inPlace) && !opened.outcomes.includes(inItsPlace) ? inItsPlace : null;
}

/** Null if unknown. A corrected resolution does not revise an alert's record, so the question has the last word. */
export function wasRight(episode) {
  const { opened, closed, question } = episode;
  if (question.status !== "resolved") return null;
  if (opened.threshold != null) return opened.outcome === SIDES[question.numeric.value > opened.threshold ? 0 : 1];
  const name = outcomeNow(episode);
  return name == null ? closed?.right : name === question.outcome;
}
