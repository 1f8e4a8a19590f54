// Times, in words. All are UTC.

export const format = (options) => new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options }).format;
const DAY = { day: "numeric", month: "short", year: "numeric" };
const dayOf = format(DAY);
const minuteOf = format({ ...DAY, hour: "2-digit", minute: "2-digit" });
export const day = (time) => dayOf(new Date(time));
export const moment = (time) => `${minuteOf(new Date(time))} UTC`;
