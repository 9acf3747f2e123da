// The script's tracepoints, and the changes that it asks of the run. One change is under way at a time.

import { LIMITS, type Requested } from "../../host/agent/script/protocol.js";
import type { HeldHit, Tracepoint } from "./api.js";
import { beforeFlush, flushSoon, queue } from "./channel.js";
import { LIMIT, limits } from "./runtime.js";

export type Callback = (hit: HeldHit) => unknown;

interface Change {
  readonly added: Map<number, Requested>;
  readonly removed: number[];
  readonly whenMade: (() => void)[];
}

const newChange = (): Change => ({ added: new Map(), removed: [], whenMade: [] });

/** By id, for those that have not been removed. */
export const callbacks = new Map<number, Callback>();
/** By id: where each was asked for. */
export const stacks = new Map<number, string>();
export const onRemoval: ((id: number) => void)[] = [];
/** How many the script has asked for. */
export let requestCount = 0;
let next = newChange();
/** At first it stands for the loading, so that all of the top level's tracepoints go in one change. */
let underWay: Change | undefined = newChange();

export function checkedMs(name: string, value: unknown): number {
  if (typeof value === "number" && value >= 1 && value <= LIMITS.longestMs) return Math.ceil(value);
  throw new RangeError(`\`${name}\` must be from 1 to ${LIMITS.longestMs} milliseconds`);
}

export function tracepoint(text: string, callback?: Callback, { hold }: { hold?: boolean | number } = {}): Tracepoint {
  if (typeof text !== "string") throw new TypeError("a tracepoint is a string, as after -e");
  if (typeof callback !== "function" && (callback !== undefined || hold))
    throw new TypeError("a tracepoint's callback must be a function");
  const holdsFor =
    hold === true ? LIMITS.holdMs : hold === false || hold === undefined ? undefined : checkedMs("hold", hold);
  // A callback may work for as long as its thread is to wait.
  if (typeof hold === "number") limits[LIMIT.time] = Math.max(limits[LIMIT.time]!, holdsFor!);
  const id = ++requestCount;
  const stack = new Error().stack!;
  next.added.set(id, { id, text, hasCallback: !!callback, holdsFor, stack });
  stacks.set(id, stack);
  if (callback) callbacks.set(id, callback);
  flushSoon();
  let isRemoved = false;
  return {
    remove(): void {
      if (isRemoved) return;
      isRemoved = true;
      callbacks.delete(id);
      stacks.delete(id);
      for (const forget of onRemoval) forget(id);
      if (!next.added.delete(id)) next.removed.push(id);
      flushSoon();
    },
  };
}

/** Once all that has been asked for so far is in place. */
export function afterArming(work: () => void): void {
  const change = next.added.size > 0 ? next : underWay;
  if (change) change.whenMade.push(work);
  else work();
}

export function noteChangeMade(): void {
  for (const work of underWay?.whenMade ?? []) work();
  underWay = undefined;
}

export function sendChange(): void {
  const { added, removed, whenMade } = next;
  if (underWay) return;
  if (added.size + removed.length === 0) return whenMade.splice(0).forEach((work) => work());
  queue({ is: "change", added: [...added.values()], removed });
  [underWay, next] = [next, newChange()];
}

beforeFlush.push(sendChange);
