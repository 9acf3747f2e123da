import { InvalidArgumentError } from "commander";
import { NS_A_MS, NS_IN } from "../model/time.js";

const SIZE_PREFIXES = ["", "k", "m", "g", "t"];

/** In milliseconds. A bare number is seconds. */
export function parseDuration(text: string): number {
  const [, number, unit = "s"] = /^\s*(\d+\.?\d*|\.\d+)\s*(us|ms|s|min|m|h)?\s*$/.exec(text) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Write a time such as 500ms, 5s, 2m or 1h.");
  return Number(number) * (NS_IN[unit as keyof typeof NS_IN] / NS_A_MS);
}

/** In bytes. K, M, G and T are powers of 1024. */
export function parseSize(text: string): number {
  const [, number, prefix = ""] = /^\s*(\d+\.?\d*)\s*([kmgt]?)(?:i?b)?\s*$/.exec(text.toLowerCase()) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Write a size such as 4096, 512K, 64M or 1G.");
  return Math.floor(Number(number) * 1024 ** SIZE_PREFIXES.indexOf(prefix));
}

/** As a fraction. */
export function parsePercentage(text: string): number {
  const [, number] = /^\s*(\d+\.?\d*|\.\d+)\s*%\s*$/.exec(text) ?? [];
  if (number === undefined) throw new InvalidArgumentError("Write a percentage such as 5% or 0.5%.");
  return Number(number) / 100;
}

export function parseCount(text: string): number {
  if (!/^\s*\d+\s*$/.test(text)) throw new InvalidArgumentError("Write a whole number, 0 or more.");
  return Number(text);
}

export function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}
