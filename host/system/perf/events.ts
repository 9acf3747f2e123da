// Events, by the names that `perf list` gives them.

import { errors } from "./errors.js";

export const EVENT_TYPE = { hardware: 0, software: 1, cache: 3, raw: 4, breakpoint: 5 } as const;

/** What to count, as the kernel knows it. */
export interface PerfEvent {
  /** With its modifier, if it has one. */
  readonly name: string;
  readonly type: number;
  readonly config: bigint;
  /** Absent where it counts in both. */
  readonly mode?: "user" | "kernel" | undefined;
}

export interface NamedEvent extends PerfEvent {
  readonly aliases: readonly string[];
}

/** Each at the index that is its number, with its aliases after it. */
const HARDWARE = [
  ["cycles", "cpu-cycles"],
  ["instructions"],
  ["cache-references"],
  ["cache-misses"],
  ["branches", "branch-instructions"],
  ["branch-misses"],
  ["bus-cycles"],
  ["stalled-cycles-frontend", "idle-cycles-frontend"],
  ["stalled-cycles-backend", "idle-cycles-backend"],
  ["ref-cycles"],
];
const SOFTWARE = [
  ["cpu-clock"],
  ["task-clock"],
  ["page-faults", "faults"],
  ["context-switches", "cs"],
  ["cpu-migrations", "migrations"],
  ["minor-faults"],
  ["major-faults"],
  ["alignment-faults"],
  ["emulation-faults"],
];

/** A cache event's number has a byte for the cache, one for the operation, and one that asks for misses. */
const CACHES = ["L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"];
const CACHE_OPERATIONS = [
  ["loads", "load-misses"],
  ["stores", "store-misses"],
  ["prefetches", "prefetch-misses"],
];

function numbered(type: number, names: readonly (readonly string[])[]): NamedEvent[] {
  return names.map(([name, ...aliases], index) => ({ name: name!, aliases, type, config: BigInt(index) }));
}

function cacheEvents(cache: string, cacheNumber: number): NamedEvent[] {
  return CACHE_OPERATIONS.flatMap((results, operation) =>
    results.map((suffix, result) => {
      const config = BigInt(cacheNumber | (operation << 8) | (result << 16));
      return { name: `${cache}-${suffix}`, aliases: [], type: EVENT_TYPE.cache, config };
    }),
  );
}

export const NAMED_EVENTS: readonly NamedEvent[] = [
  ...numbered(EVENT_TYPE.software, SOFTWARE),
  ...numbered(EVENT_TYPE.hardware, HARDWARE),
  ...CACHES.flatMap(cacheEvents),
];

/** Counts nothing. It carries the records that flags such as `context_switch` ask for. */
export const DUMMY_EVENT: PerfEvent = { name: "dummy", type: EVENT_TYPE.software, config: 9n, mode: "user" };

/** A debug register. Its attributes say what it waits for: `bp_type` is one of `BREAKPOINT_ON`. */
export const BREAKPOINT: PerfEvent = { name: "breakpoint", type: EVENT_TYPE.breakpoint, config: 0n, mode: "user" };
export const BREAKPOINT_ON = { store: 2, execution: 4 } as const;

export function inUserMode(event: PerfEvent): PerfEvent {
  return { ...event, name: `${event.name}:u`, mode: "user" };
}

/** Whatever its mode. */
export function isEvent(event: PerfEvent, ...names: string[]): boolean {
  return names.map(parseEvent).some(({ type, config }) => type === event.type && config === event.config);
}

/** Its count is nanoseconds on a processor. */
export function isClock(event: PerfEvent): boolean {
  return isEvent(event, "task-clock", "cpu-clock");
}

/** It happens only in the kernel, so that in user mode it would always read 0. */
export function isKernelOnly(event: PerfEvent): boolean {
  return isEvent(event, "context-switches", "cpu-migrations");
}

function findEvent(name: string): PerfEvent {
  if (/^r[\da-f]{1,16}$/i.test(name)) return { name, type: EVENT_TYPE.raw, config: BigInt(`0x${name.slice(1)}`) };
  const isMeant = (known: string): boolean => known.toLowerCase() === name.toLowerCase();
  const found = NAMED_EVENTS.find((event) => [event.name, ...event.aliases].some(isMeant));
  if (!found) throw errors.unknownEvent(name);
  return { name: found.name, type: found.type, config: found.config };
}

/** A name, an alias, or `r` and a raw event's number in hexadecimal; then perhaps `:u` or `:k`. */
export function parseEvent(text: string): PerfEvent {
  const [name = "", ...modifiers] = text.trim().split(":");
  const event = findEvent(name);
  const modifier = modifiers.join(":");
  if (modifier === "u") return inUserMode(event);
  if (modifier === "k") return { ...event, name: `${event.name}:k`, mode: "kernel" };
  if (["", "uk", "ku"].includes(modifier)) return event;
  throw errors.unknownModifier(text);
}
