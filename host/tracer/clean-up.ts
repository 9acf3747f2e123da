// usage: clean-up.js (RUN PROGRAM)... (MODULE INODE,...)...
//
// What the guardian becomes when the host has died. It takes those runs out of every process of those programs. Each
// module, named by its absolute path, then writes out a result from the inherited files that have those inodes.

import { readdirSync } from "node:fs";
import { isAbsolute } from "node:path";
import { pathToFileURL } from "node:url";
import { groupBy } from "../model/memo.js";
import { unlessFailed } from "../system/errno.js";
import { pause } from "../system/libc.js";
import { inodeOf, takeOutEverywhere } from "./leftovers.js";

/** A thread may be in the run's code for a while yet, as Frida's are until it has left. */
const PATIENCE_MS = 25_000;
const RETRY_MS = 200;

const words = process.argv.slice(2);
const pairs = words.flatMap((key, index) => (index % 2 === 0 ? [{ key, value: words[index + 1]! }] : []));
let runs = Array.from(
  groupBy(
    pairs.filter(({ key }) => !isAbsolute(key)),
    ({ key }) => key,
  ),
  ([run, own]) => ({ run: BigInt(run), programs: new Set(own.map(({ value }) => value)) }),
);

function takeOutRuns(): void {
  runs = runs.filter(({ run, programs }) => !takeOutEverywhere(run, programs));
}

async function runRescue(module: string, inodes: readonly string[]): Promise<void> {
  const inherited = readdirSync("/proc/self/fd").map(Number);
  const descriptors = inodes.map((inode) => inherited.find((each) => unlessFailed(() => inodeOf(each)) === inode)!);
  const { rescue } = (await import(pathToFileURL(module).href)) as { rescue(...descriptors: number[]): Promise<void> };
  await rescue(...descriptors);
}

takeOutRuns();
// Nobody is left to tell of a failure, and one must not keep the rest from being done.
await Promise.allSettled(pairs.flatMap(({ key, value }) => (isAbsolute(key) ? runRescue(key, value.split(",")) : [])));
while (runs.length > 0 && performance.now() < PATIENCE_MS) {
  pause(RETRY_MS);
  takeOutRuns();
}
