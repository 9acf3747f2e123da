// The script's messages to and from the host, and the turns in which the user's code runs.

import {
  MESSAGE_TYPE,
  type Packed,
  type Questions,
  type Report,
  type ToScript,
  unpack,
} from "../../host/agent/script/protocol.js";
import { LIMIT, limitPassed, limits } from "./runtime.js";

/** Frida's own, which its `send` and `console` call, and its timers. */
export const frida = globalThis as unknown as {
  _send(json: string, data: ArrayBuffer | null): void;
  _setTimeout(callback: () => void, delay: number): unknown;
  _setInterval(callback: () => void, delay: number): unknown;
};
const { _send: sendRaw, _setTimeout: startTimer } = frida;

/** Frida's queue of messages has no bound, and is not in the script's heap. */
const MOST = { unsent: 64 << 10, unreceived: 4 };
const REPORT_SIZE = 64;
const KEPT_STACK = 8192;

type Listener = (message: ToScript, data: ArrayBuffer | null) => void;

/** No more of the user's code is run. */
let isDead = false;
let hasEnded = false;
let unsent: Report[] = [];
let unsentSize = 0;
let unreceived = 0;
let answer: Extract<ToScript, { is: "answer" }> | undefined;
let reception: MessageRecvOperation;
/** Frida runs timers and takes messages while the script waits for the host. They are put off until it has returned. */
let waits = 0;
let isInTurn = false;
const deferred: (() => void)[] = [];
let isFlushDue = false;
let lastError = { what: "", stack: "" };
/** They add what has built up to the reports. */
export const beforeFlush: (() => void)[] = [];
export const beforeEnd: (() => void)[] = [];

function send(): void {
  sendRaw(JSON.stringify({ type: "send", payload: unsent }), null);
  [unsent, unsentSize] = [[], 0];
  unreceived++;
}

function waitUntil(isDone: () => boolean): void {
  waits++;
  try {
    while (!isDone()) reception.wait();
  } finally {
    waits--;
  }
}

/** After the promises that the turn has settled. */
export function flushSoon(): void {
  if (isFlushDue) return;
  isFlushDue = true;
  Script.nextTick(() => {
    isFlushDue = false;
    if (waits > 0 || isInTurn || isDead) return;
    if (limits[LIMIT.rejections]! > 0 || limitPassed()) return die(limitPassed() ?? lastError.what, lastError.stack);
    for (const add of beforeFlush) add();
    if (unsent.length > 0) send();
    if (deferred.length > 0) startTimer(() => deferred.splice(0).forEach(takeTurn), 0);
  });
}

export function queue(report: Report): void {
  unsent.push(report);
}

/** For the user's own, of which there may be any number. `size` is that of its text. */
export function report(what: Report, size: number): void {
  if (isDead) return;
  unsent.push(what);
  flushSoon();
  if ((unsentSize += size + REPORT_SIZE) < MOST.unsent && unreceived < MOST.unreceived) return;
  waitUntil(() => unreceived < MOST.unreceived);
  if (unsentSize >= MOST.unsent) send();
}

export function ask<Name extends keyof Questions>(
  name: Name,
  ...operands: Parameters<Questions[Name]>
): ReturnType<Questions[Name]> {
  unsent.push({ is: "ask", name, operands });
  send();
  waitUntil(() => answer !== undefined);
  const { result, failure } = answer!;
  answer = undefined;
  if (failure !== undefined) throw new Error(failure);
  return unpack(result as Packed<ReturnType<Questions[Name]>>);
}

/** With the script's last report. Where an interrupt cuts this short, the report of the interrupt finishes it. */
export function end(last: Report): void {
  if (hasEnded) return;
  isDead = true;
  for (const add of beforeEnd.splice(0)) add();
  unsent.push(last);
  send();
  hasEnded = true;
}

const die = (what: string, stack: string): void => end({ is: "failed", what, stack });

/** `place` is the stack to report where what was thrown has none. */
export function fail(error: unknown, place = ""): void {
  const stack = (error instanceof Error && error.stack) || place;
  die(limitPassed() ?? (error instanceof Error ? String(error) : `the script threw ${String(error)}`), stack);
}

/** Runs code of the user's, with its time counted afresh. */
export function takeTurn(work: () => void): void {
  if (isDead) return;
  if (waits > 0 || isInTurn) return void (deferred.includes(work) || deferred.push(work));
  limits[LIMIT.turns]!++;
  limits[LIMIT.shouldYield] = 0;
  isInTurn = true;
  try {
    work();
  } catch (error) {
    fail(error);
  }
  isInTurn = false;
  flushSoon();
}

/** After the messages and timers that are due. */
export function takeTurnLater(work: () => void): void {
  startTimer(() => takeTurn(work), 0);
}

export function listen(listener: Listener): void {
  reception = recv(MESSAGE_TYPE, (message: ToScript, data) => {
    listen(listener);
    if (message.is === "received") unreceived--;
    else if (message.is === "answer") answer = message;
    else takeTurn(() => listener(message, data));
  });
}

// An interrupt cannot be caught, and Frida drops it. But like every error it passes here, with its stack.
(Error as { prepareStackTrace: unknown }).prepareStackTrace = (error: Error, frames: string): string => {
  const [what, stack] = [String(error), frames.slice(0, KEPT_STACK)];
  lastError = { what, stack };
  const passed = limitPassed();
  if (passed) die(passed, stack);
  return `${what}\n${stack}`.trimEnd();
};
