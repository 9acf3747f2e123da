import { roundSizeAfter } from "../host/model/words.js";
import type { Window } from "../host/ui/view/protocol.js";

const UNITS = [
  ["s", 1e9],
  ["ms", 1e6],
  ["µs", 1e3],
  ["ns", 1],
] as const;

const unitOf = (time: number): (typeof UNITS)[number] => UNITS.find(([, size]) => Math.abs(time) >= size) ?? UNITS[3];

export const grouped = (number: number): string => number.toLocaleString("en-US");

export const counted = (number: number, noun: string): string => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

/** To three digits. */
export function durationText(time: number): string {
  const [unit, size] = unitOf(time);
  return `${size === 1 ? Math.round(time) : Number((time / size).toPrecision(3))} ${unit}`;
}

export const bytesText = (bytes: number): string => counted(bytes, "byte") + roundSizeAfter(bytes);

/** Every digit, as `dump` prints it. */
export const secondsText = (time: number): string => (time / 1e9).toFixed(9);

export const percentText = (part: number, whole: number): string => `${((100 * part) / whole).toFixed(1)}%`;

const TICK_PIXELS = 110;

/** Round times for an axis of this many pixels, with just enough digits to tell them apart. */
export function ticksIn({ from, to }: Window, width: number): { time: number; label: string }[] {
  const least = ((to - from) / Math.max(1, width)) * TICK_PIXELS;
  const exponent = Math.max(0, Math.floor(Math.log10(least)));
  const factor = [1, 2, 5].find((factor) => factor * 10 ** exponent >= least) ?? 10;
  const step = factor * 10 ** exponent;
  const [unit, size] = unitOf(to);
  const digits = Math.max(0, Math.round(Math.log10(size)) - exponent - (factor === 10 ? 1 : 0));
  const first = Math.ceil(Math.max(0, from) / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 }, (_, index) => {
    const time = (first + index) * step;
    return { time, label: `${(time / size).toFixed(digits)} ${unit}` };
  });
}

export const clamp = (value: number, least: number, most: number): number => Math.max(least, Math.min(most, value));
