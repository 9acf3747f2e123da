// Which task a hit belongs to outside Go, and the sites that a run needs only to know its tasks.

import { onceEach } from "../../model/memo.js";
import type { Field } from "../../model/probe.js";
import { coroutineFrameAt } from "../../symbols/coroutines.js";
import type { Program } from "../../symbols/program.js";
import { tokioTaskId } from "../../symbols/rust/tokio.js";
import type { Site } from "../../symbols/site.js";
import { coroutineTerms, type GoroutineTerms, stacklessTerms } from "../expression/goroutines.js";
import type { Compilation } from "../make-plan.js";
import { goroutineStarts } from "./goroutine-starts.js";

const tokioTasksIn = onceEach((program: Program): { terms?: GoroutineTerms } => {
  const id = tokioTaskId(program.image);
  return id ? { terms: stacklessTerms(id) } : {};
});

/** Undefined where the task is always the thread. */
export function stacklessTaskAt({ program }: Compilation, site: Site): GoroutineTerms | undefined {
  return coroutineTerms(coroutineFrameAt(program.image, site)) ?? tokioTasksIn(program).terms;
}

/** Those that go with a tracepoint, whose own are `sites`. Each records its `fields`, which are no hit. */
export function taskSites(
  { program, specs }: Compilation,
  tracepoint: number,
  sites: readonly Site[],
  warn: (warning: string) => void,
): { site: Site; fields: Field[] }[] {
  return specs.get(tracepoint)?.followsGoroutines ? goroutineStarts(program, sites, warn) : [];
}
