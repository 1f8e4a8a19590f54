// A numeric question's values, in words. A test holds the numbers here to wording.py.

import { day, moment } from "./times.js";

export const DATE = "date"; // the unit of a question whose values are Unix seconds
export const DAY = 86_400;
const FEWEST_DIGITS = 3;
const MOST_DIGITS = 12;
const [EARLIEST, LATEST] = ["0001-01-02", "9999-12-31"].map((time) => Date.parse(time) / 1000);

export const isDate = (value, unit) => unit === DATE && value >= EARLIEST && value <= LATEST;

const sizeOf = (value, decimals = 20) => Number(value.toExponential(decimals).split("e")[1]);

/** With just enough digits to tell them apart, and no unit. */
export function amounts(values, unit) {
  const gaps = values.map((value) => Math.min(...values.map((other) => Math.abs(value - other) || Infinity)));
  const date = gaps.some((gap) => gap < DAY) ? moment : day;
  return values.map((value, i) => {
    if (isDate(value, unit)) return date(value * 1000);
    const needed = gaps[i] === Infinity ? 0 : sizeOf(value) - sizeOf(gaps[i], 2) + 1;
    return number(value, Math.min(Math.max(needed, FEWEST_DIGITS), MOST_DIGITS));
  });
}

/** A threshold or a resolution, in full and with its unit. */
export const exact = (value, unit) =>
  isDate(value, unit) ? (value % DAY ? moment : day)(value * 1000) : withUnit(number(value, MOST_DIGITS), unit);

export const withUnit = (text, unit) => (!unit || unit === DATE ? text : `${text}${unit === "%" ? "" : " "}${unit}`);

export const sideOf = (side, threshold, unit) =>
  `${unit === DATE ? side.replace("above", "after") : side} ${exact(threshold, unit)}`;

/** As 0.0123, 1234, 12,345, 1.23M or 4e46. */
function number(value, wanted) {
  const digits = sizeOf(value) < 6 ? Math.max(wanted, sizeOf(value) + 1) : wanted;
  const rounded = Number(Math.abs(value).toPrecision(digits));
  const size = sizeOf(rounded, MOST_DIGITS);
  const notation = size <= -5 || size >= 15 ? "scientific" : size >= 6 && digits <= 6 ? "compact" : "standard";
  const text = rounded.toLocaleString("en", { notation, maximumSignificantDigits: digits, useGrouping: "min2" });
  return `${value < 0 ? "−" : ""}${text.replace("E", "e").replace("-", "−")}`;
}
