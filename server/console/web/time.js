// Instants and spans, as milliseconds, read from the API and shown in the chosen zone.

import { route } from "./route.js";

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @type {Record<string, number>} */
const UNITS = { d: DAY, h: HOUR, m: MINUTE, s: 1000, ms: 1 };

/** @param {string | undefined} timestamp */
export const instant = (timestamp) => Date.parse(timestamp ?? "");
/** @param {number} time */
export const toTimestamp = (time) => new Date(time).toISOString();
/** @param {string | undefined} duration */
export const span = (duration) => Math.round(Number.parseFloat(duration ?? "0") * 1000);
/** @param {number} length */
export const toDuration = (length) => `${length / 1000}s`;

let clockError = 0;
/** The database's clock, which the browser's may not match. */
export const now = () => Date.now() + clockError;
/** @param {string | undefined} timestamp */
export function setClock(timestamp) {
  if (timestamp) clockError = instant(timestamp) - Date.now();
}

/** @param {string | undefined} timeZone */
const formatIn = (timeZone) =>
  new Intl.DateTimeFormat("en-US", {
    timeZone,
    hourCycle: "h23",
    year: "numeric",
    month: "numeric",
    day: "numeric",
    hour: "numeric",
    minute: "numeric",
    second: "numeric",
  });

/** @type {Map<number, number>} */
const offsets = new Map();
let format = formatIn(undefined);
export const browserZone = format.resolvedOptions().timeZone;
export let zone = browserZone;

/** Takes the zone from the URL, or else the last choice. An unknown one leaves the browser's. */
export function readZone() {
  const wanted = route().params.tz || localStorage.getItem("tz") || browserZone;
  if (wanted === zone) return;
  offsets.clear();
  try {
    [format, zone] = [formatIn(wanted), wanted];
  } catch {
    [format, zone] = [formatIn(browserZone), browserZone];
  }
}

/** @param {number} time */
function offsetAt(time) {
  const [month = 0, day, year = 0, ...rest] = format.format(time).match(/\d+/g)?.map(Number) ?? [];
  return Date.UTC(year, month - 1, day, ...rest) - time;
}

/**
 * The instant at which clocks in UTC show what those of the zone show at `time`.
 * @param {number} time
 */
export function wall(time) {
  // Asking Intl is slow, and offsets change only at a quarter of an hour.
  const quarter = Math.floor(time / (15 * MINUTE)) * 15 * MINUTE;
  const offset = offsets.get(quarter) ?? offsetAt(quarter);
  offsets.set(quarter, offset);
  return time + offset;
}

/**
 * The value of a date and time input.
 * @param {number} time
 */
export const toLocalInput = (time) => toTimestamp(wall(time)).slice(0, 19);

/**
 * A time that the zone repeats is its first pass, and one that it skips is refused.
 * @param {string} text
 */
export function fromLocalInput(text) {
  const shown = Date.parse(`${text}Z`);
  const time = [shown - DAY, shown + DAY]
    .map((near) => shown - (wall(near) - near))
    .find((candidate) => wall(candidate) === shown);
  if (time === undefined) throw new Error(`Clocks in ${zone} skip ${text.replace("T", " ")}.`);
  return time;
}

/** @param {number} time */
export const clock = (time) => toLocalInput(time).slice(11);

/**
 * Like "Mon 4 Jan", with the year unless it is the present one.
 * @param {number} time
 */
export function date(time) {
  const [weekday, day, month, year] = new Date(wall(time)).toUTCString().split(/,? /);
  const sameYear = Number(year) === new Date(now()).getUTCFullYear();
  return `${weekday} ${Number(day)} ${month}${sameYear ? "" : ` ${year}`}`;
}

/** @param {number} time */
export const dateAndTime = (time) => `${date(time)}, ${clock(time)}`;

/**
 * Like "2h 5m".
 * @param {number} length
 * @param {number} most How many neighbouring units to show.
 */
export function inUnits(length, most = Number.POSITIVE_INFINITY) {
  let rest = Math.round(length);
  const parts = Object.entries(UNITS).map(([unit, size]) => {
    const count = Math.floor(rest / size);
    rest %= size;
    return count ? `${count}${unit}` : "";
  });
  const first = parts.findIndex(Boolean);
  const shown = parts.slice(first, first + most).filter(Boolean);
  return shown.join(" ") || "0ms";
}

/** @param {number} length */
export const roughly = (length) =>
  length >= 1000 && length < MINUTE ? `${Math.floor(length / 100) / 10}s` : inUnits(length, 2);

/**
 * Reads what `inUnits` writes, and "1.5 hours" or "90 sec".
 * @param {string} text
 */
export function parseSpan(text) {
  const part =
    /\s*(\d+(?:\.\d+)?)\s*(ms|d(?:ays?)?|h(?:ours?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)/gy;
  let length = 0;
  const rest = text.toLowerCase().replace(part, (_, count, unit) => {
    length += Number(count) * (UNITS[unit] ?? UNITS[unit[0]] ?? 0);
    return "";
  });
  if (rest.trim()) throw new Error(`"${text}" is not a span like 90s, 5m or 1h 30m.`);
  return Math.round(length);
}

/**
 * Like "5m ago" or "in 2h 10m".
 * @param {number} time
 */
export function relative(time) {
  const distance = Math.abs(time - now());
  if (distance < 1000) return "now";
  const text = inUnits(distance, distance < HOUR || distance > 7 * DAY ? 1 : 2);
  return time < now() ? `${text} ago` : `in ${text}`;
}
