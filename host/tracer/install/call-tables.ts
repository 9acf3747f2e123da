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
