// Reading a numeric question's records, whose pools have a value for each of 23 levels.

import { amounts } from "./amounts.js";

export const [Q05, Q25, Q50, Q75, Q95] = [2, 6, 11, 16, 20]; // places among the levels
export const SIDES = ["above", "not above"];

/** The median, and the 50% and 90% intervals, in words and with no unit. */
export function summed(values, unit) {
  const [q05, q25, middle, q75, q95] = amounts([Q05, Q25, Q50, Q75, Q95].map((place) => values[place]), unit);
  const interval = (low, high) => (low === high ? low : [low, high].map((end) => end.replaceAll(" ", "\u00a0")).join(" to "));
  return { middle, fifty: interval(q25, q75), ninety: interval(q05, q95), ends: [q05, q95] };
}

/** A threshold, in the shape of the yes-or-no question that it is. */
export function asQuestion(threshold) {
  if (threshold?.average == null) return { outcomes: SIDES };
  const { average, vote, consensus, low, high } = threshold;
  const both = (yes) => (yes == null ? null : [yes, 1 - yes]);
  const hull = { low: [low, 1 - high], high: [high, 1 - low] };
  return { outcomes: SIDES, average: both(average), vote: both(vote), consensus: both(consensus), hull };
}

/** How far the vote is from the hull, at whichever threshold it is farthest. Null with no vote. */
export function distanceOf({ hull, numeric }) {
  const distances = (numeric?.thresholds ?? [hull]).map((one) => one?.distance).filter((one) => one != null);
  return distances.length ? Math.max(...distances) : null;
}
