// Maps the tables of open calls that a plan needs. Their pages cost nothing until calls touch them.

import { NATIVE } from "../../generated/layout.js";
import { liveAddress, type LiveAddress, type Range } from "../../model/address.js";
import type { Plan } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import { packWord } from "../../system/struct.js";
import { callSizeOf } from "../../x86/index.js";
import type { Runtime } from "./runtime.js";

/** Chains of tail calls go in the table of the smallest slots. */
const SMALLEST = 0;

export function callTableIn(runtime: Runtime, size: number): LiveAddress {
  return liveAddress(runtime.read("call_tables", WORD, size * WORD).readBigUInt64LE());
}

/** Gives those that the process did not have yet. */
export function mapCallTables(runtime: Runtime, { probes }: Plan): Range<LiveAddress>[] {
  const sizes = new Set(
    probes.flatMap(({ extras }) => (extras?.ending ? [SMALLEST, callSizeOf(extras.ending.entryProbe.program)!] : [])),
  );
  const mapped: Range<LiveAddress>[] = [];
  for (const size of sizes) {
    if (callTableIn(runtime, size) !== 0n) continue;
    const table = runtime.map("data", NATIVE.CALL_TABLE_SIZE);
    runtime.write("call_tables", packWord(table.start), size * WORD);
    mapped.push(table);
  }
  return mapped;
}

/** Numbers what the entries of functions keep for later sites: each register, and each kind of open call. */
export class EntrySlots {
  readonly #numbers = new Map<string, number>();
  readonly #used = new Set<string>();
  #count = 0;

  /** From 1. */
  of(key: string): number {
    if (!this.#numbers.has(key)) this.#numbers.set(key, ++this.#count);
    this.#used.add(key);
    return this.#numbers.get(key)!;
  }

  beginPlan(): void {
    this.#used.clear();
  }

  /** Of those not asked for since `beginPlan`. What an entry kept before it went unwatched is then never found. */
  forgetUnused(): void {
    for (const key of this.#numbers.keys()) if (!this.#used.has(key)) this.#numbers.delete(key);
  }
}
