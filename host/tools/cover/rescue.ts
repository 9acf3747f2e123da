// Writes the lcov file of a run whose host has died. tracer/clean-up.ts calls this.

import { readSync } from "node:fs";
import { readJournal } from "../../system/journal.js";
import { writeLcov } from "./lcov.js";
import { type ModuleLines, tallyOf } from "./module-lines.js";
import type { JournalEntry } from "./safeguard.js";

export async function rescue(buffer: number, journal: number): Promise<void> {
  const modules = new Map<number, ModuleLines>();
  let path = "";
  let tripped: Uint8Array = new Uint8Array();
  for (const entry of readJournal<JournalEntry>(journal)) {
    if (entry.kind === "module") modules.set(entry.lines.firstBit, entry.lines);
    else if (entry.kind === "bits") tripped = entry.tripped;
    else {
      path = entry.path;
      tripped = new Uint8Array(entry.size);
      readSync(buffer, tripped, 0, entry.size, entry.offset);
    }
  }
  const tally = tallyOf(modules.values(), tripped);
  if (tally.files.length > 0) await writeLcov(tally, path);
}
