// The hits whose threads wait for their callbacks.

import type { Callee, ValueId } from "../../host/agent/script/protocol.js";
import { HOLDS } from "../../host/generated/layout.js";
import { cached } from "../../host/model/memo.js";
import { HALVES } from "../../host/model/record-layout.js";
import { Notes, valueOf } from "../../host/trace/values/json.js";
import type { Reading } from "../../host/trace/values/reading.js";
import type { HeldHit, Hit, Value } from "./api.js";
import { rows } from "./batch.js";
import { invoke } from "./calls.js";
import { ask } from "./channel.js";
import { LiveMachine } from "./live-machine.js";
import { type Hold, readerOf, readingOf } from "./live-values.js";
import { forgetMemory } from "./memory.js";
import { tickets } from "./runtime.js";

/** The thread has stopped waiting, so what was read of it may be of a later time. */
export class HoldEnded extends Error {
  constructor() {
    super("the thread is no longer held");
  }
}

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

const machine = new LiveMachine(rows);
const values = new Map<string, ValueId>();
const callees = new Map<string, Callee>();

export const ticketAt = (row: number): number => rows.halves[HALVES * rows.start[row]!]!;
export const isWaiting = (ticket: number): boolean => ticket !== 0 && tickets[ticket % HOLDS.HOLD_SLOTS] === ticket;

/** Adds to the hit's own. */
function note(hit: Mutable<Hit>, expression: string, reading: Reading): void {
  const { missing, truncated, bytes } = new Notes([[expression, reading]]);
  if (missing.length > 0) hit.missing = { ...hit.missing, ...Object.fromEntries(missing) };
  if (bytes.length > 0) hit.bytes = { ...hit.bytes, ...Object.fromEntries(bytes) };
  if (truncated.length > 0) hit.truncated = [...new Set([...(hit.truncated ?? []), ...truncated])];
}

export function callHeld(row: number, hit: Hit, callback: (hit: HeldHit) => unknown): void {
  const [probe, ticket] = [rows.probe[row]!, ticketAt(row)];
  let slot = ticket % HOLDS.HOLD_SLOTS;
  const hold: Hold = {
    machine: machine.moveTo(row),
    check(): void {
      if (tickets[slot] === ticket) return;
      throw slot < 0 ? new Error("a held thread can be read only until its callback returns") : new HoldEnded();
    },
  };
  const whileHeld = (work: () => Value): Value => {
    hold.check();
    forgetMemory();
    try {
      return work();
    } finally {
      hold.check();
    }
  };
  const bound = (expression: string, isWhole: number): ValueId =>
    cached(values, `${probe} ${isWhole} ${expression}`, () => ask("bind", probe, String(expression), isWhole));
  const methods: Pick<HeldHit, "evaluate" | "follow" | "invoke"> = {
    evaluate: (expression) =>
      whileHeld(() => {
        const reading = readingOf(bound(expression, 1), [], hold);
        note(hit, expression, reading);
        return valueOf(reading);
      }),
    follow: (expression) => whileHeld(() => readerOf(bound(expression, 0))([], hold)),
    invoke: (name, ...given) =>
      whileHeld(() => {
        const callee = cached(callees, name, () => ask("callee", probe, String(name)));
        return invoke(name, callee, given, hold);
      }),
  };
  try {
    callback(Object.setPrototypeOf(hit, methods) as HeldHit);
  } finally {
    slot = -1;
  }
}
