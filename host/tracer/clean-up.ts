// usage: clean-up.js (RUN PROGRAM)...
//
// What the guardian becomes when the host has died. It takes those runs out of every process of those programs.

import { groupBy } from "../model/memo.js";
import { pause } from "../system/libc.js";
import { takeOutEverywhere } from "./leftovers.js";

/** A thread may be in the run's code for a while yet, as Frida's are until it has left. */
const PATIENCE_MS = 25_000;
const RETRY_MS = 200;

const words = process.argv.slice(2);
const pairs = words.flatMap((run, index) =>
  index % 2 === 0 ? [{ run: BigInt(run), program: words[index + 1]! }] : [],
);
let runs = Array.from(
  groupBy(pairs, ({ run }) => run),
  ([run, own]) => ({ run, programs: new Set(own.map(({ program }) => program)) }),
);
for (;;) {
  runs = runs.filter(({ run, programs }) => !takeOutEverywhere(run, programs));
  if (runs.length === 0 || performance.now() > PATIENCE_MS) break;
  pause(RETRY_MS);
}
