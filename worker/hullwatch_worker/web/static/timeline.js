// A question's days, moments and alerts as one series of points. Each holds until the next.

import { DAY } from "./amounts.js";
import { kindOf } from "./words.js";

const seconds = (time) => Date.parse(time) / 1000;

/** Points in rising time (`x`, in seconds), and the times of escapes (`flags`) and of other alerts (`news`). */
export function timeline(history, episodes) {
  const points = pointsOf(history);
  const isEscape = ({ opened }) => kindOf(opened) === "escape";
  const escapes = episodes.filter(isEscape).reverse();
  const numeric = history.outcomes.length === 0; // and then the points do not say where the vote was
  if (!numeric) for (const episode of escapes) addOpening(points, episode, history.outcomes);
  const start = points[0]?.x;
  const timesOf = (some) =>
    some
      .map(({ opened }) => seconds(opened.ts))
      .filter((x) => x > start - DAY) // a young question's first moment can be later than its alert
      .map((x) => Math.max(x, start));
  const flags = timesOf(escapes).filter((x) => numeric || points[inForce(points, x)].outside);
  return { points, flags, news: timesOf(episodes.filter((episode) => !isEscape(episode))) };
}

export const hasNumbers = (point) => Boolean(point.hull ?? point.numeric?.consensus);

export const inForce = (points, x) => points.findLastIndex((point) => point.x <= x);

/** A day's closing numbers are drawn over that day, unless it has moments, which they follow. */
function pointsOf({ days, moments }) {
  const detailed = new Set(moments.map(({ ts }) => ts.slice(0, 10)));
  const all = [
    ...days.map((day) => ({ ...day, x: seconds(day.day) + (detailed.has(day.day) ? DAY - 0.001 : 0) })),
    ...moments.map((moment) => ({ ...moment, x: seconds(moment.ts) })),
  ].sort((a, b) => a.x - b.x || a.version - b.version);
  const points = [];
  for (const point of all) {
    const last = points.at(-1);
    if (last && point.version <= last.version) continue;
    if (last?.x === point.x) points.pop();
    points.push({ ...point, outside: point.hull?.outside });
  }
  return points.slice(Math.max(points.findIndex(hasNumbers), 0));
}

/** An escape can fall between points. Its alert then supplies one, with all but the hull. */
function addOpening(points, { opened, closed }, outcomes) {
  const { ts, forecasters, average, vote } = opened;
  const [x, end] = [seconds(ts), closed ? seconds(closed.ts) : Infinity];
  const at = inForce(points, x);
  const [before, after] = [points[at], points[at + 1]];
  if (!before || !after || before.outside || end <= x || !vote || JSON.stringify(opened.outcomes) !== JSON.stringify(outcomes)) return;
  const added = [{ x, ts, forecasters, average, vote, outside: true }, ...(end < after.x ? [{ ...before, x: end }] : [])];
  points.splice(at, 1, ...(before.x < x ? [before] : []), ...added);
}
