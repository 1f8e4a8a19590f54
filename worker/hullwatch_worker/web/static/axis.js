// An axis for a numeric question's values, which one wild value cannot stretch.

import { DAY, amounts, isDate } from "./amounts.js";
import { Q05, Q95 } from "./quantiles.js";
import { format } from "./times.js";

const WILD = 25; // times the usual distance from the middle
const MARGIN = 0.08;
const REACH = { threshold: 1, value: 4 }; // how many times its length the axis will grow, to show one
const YEAR = 365.25 * DAY;

const lowerMedian = (values) => values.toSorted((a, b) => a - b)[(values.length - 1) >> 1];

function tame(values) {
  const middle = lowerMedian(values);
  const usual = lowerMedian(values.map((value) => Math.abs(value - middle)).filter(Boolean)) ?? 0;
  return values.filter((value) => Math.abs(value - middle) <= WILD * usual);
}

/**
 * It spans the 90% intervals of the `main` distribution and of `others`, less any wild values, and
 * the thresholds and resolution if they are near. `place` is 0 at its low end and 1 at its high end.
 */
export function valueAxis({ scale, unit, min, max, thresholds = [], value }, main, others = []) {
  const log = scale === "log";
  const [inward, outward] = log ? [(x) => Math.log(Math.max(x, Number.MIN_VALUE)), Math.exp] : [Number, Number];
  const inner = (values) => values.slice(Q05, Q95 + 1).map(inward);
  const kept = [...tame(inner(main)), ...tame([main, ...others].flatMap(inner))].sort((a, b) => a - b);
  let [low, high] = [kept[0], kept.at(-1)];
  if (high - low < Math.max(Math.abs(high) * 1e-11, 1e-300)) {
    const room = log ? 0.2 : isDate(high, unit) ? 3 * DAY : Math.abs(high) > 1e-290 ? Math.abs(high) / 5 : 1;
    [low, high] = [low - room, high + room];
  }
  const near = (reach) => (x) => x >= low - reach * (high - low) && x <= high + reach * (high - low);
  const marks = [
    ...thresholds.map(({ at }) => inward(at)).filter(near(REACH.threshold)),
    ...(value == null ? [] : [inward(value)].filter(near(REACH.value))),
  ];
  [low, high] = [Math.min(low, ...marks), Math.max(high, ...marks)];
  const margin = MARGIN * (high - low);
  low = Math.max(low - margin, min == null ? -Infinity : inward(min));
  high = Math.min(high + margin, max == null ? Infinity : inward(max));
  const place = (x) => (inward(x) - low) / (high - low || 1);
  const ticks = (most) => {
    const [from, to] = [outward(low), outward(high)];
    const dates = isDate(from, unit) && isDate(to, unit);
    const [values, label] = dates ? dateTicks(from, to, most) : [(log && logTicks(from, to, most)) || evenTicks(from, to, most)];
    const shown = values.filter((x) => within(place(x)));
    return (label ? shown.map(label) : amounts(shown)).map((words, i) => ({ place: place(shown[i]), words }));
  };
  return { place, ticks };
}

export const within = (place) => place >= -1e-9 && place <= 1 + 1e-9;
export const clamped = (place, beyond = 0) => Math.min(Math.max(place, -beyond), 1 + beyond);

function multiples(from, to, step) {
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, i) => (first + i) * step);
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

const evenTicks = (from, to, most) => multiples(from, to, roundStep((to - from) / most));

/** Null over less than a factor of four, where even ones do better. */
function logTicks(from, to, most) {
  const [low, high] = [Math.log10(from), Math.log10(to)];
  if (high - low < 0.6) return null;
  const factors = [[1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3]].find((some) => some.length * (high - low) <= most + 1) ?? [1];
  const powers = multiples(Math.floor(low), high, Math.ceil((high - low) / most));
  return powers.flatMap((power) => factors.map((factor) => Number(`${factor}e${power}`)));
}

/** The ticks, and how to word one. */
function dateTicks(from, to, most) {
  const least = (to - from) / most;
  const label = (options) => (x) => format(options)(x * 1000);
  if (least <= 14 * DAY) {
    const step = [60, 600, 3600, 6 * 3600, DAY, 2 * DAY, 7 * DAY, 14 * DAY].find((one) => one >= least);
    const options = step < DAY ? { weekday: "short", hour: "2-digit", minute: "2-digit" } : { day: "numeric", month: "short" };
    return [multiples(from, to, step), label(options)];
  }
  const months = [1, 2, 3, 6].find((count) => (count * YEAR) / 12 >= least) ?? 12 * roundStep(Math.max(least / YEAR, 1));
  const monthOf = (x) => 12 * new Date(x * 1000).getUTCFullYear() + new Date(x * 1000).getUTCMonth();
  const starts = multiples(monthOf(from), monthOf(to), months).map((month) => new Date(0).setUTCFullYear(0, month) / 1000);
  return [starts, label({ year: "numeric", ...(months < 12 && { month: "short" }) })];
}
