// Sites at every coroutine of a module, by which the runtime knows the one that each thread is running, and `--within`
// learns which call made each.

import { select } from "../../../model/arithmetic.js";
import { WORD } from "../../../model/record-layout.js";
import { plus, register, type Term, ZERO } from "../../../model/term.js";
import { clangCoroutineOf, rampsOf, RESUMED_FRAME, resumersIn } from "../../../symbols/coroutines.js";
import type { FunctionCopy } from "../../../symbols/dwarf/functions.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import type { Program } from "../../../symbols/program.js";
import type { Site } from "../../../symbols/site.js";
import { coroutineNumber } from "../../expression/goroutines.js";
import { bareScope } from "../event-scope.js";
import { startFields, type TaskSite } from "../goroutine-starts.js";
import { depthOf } from "../inlined-returns.js";
import { bareSite } from "../symbols.js";
import { creationsIn, suspensionsIn } from "./coroutine-code.js";
import { poll } from "./polls.js";

const THREAD = register("fs_base");
/** The address of its frame, or zero. */
export const RUNNING_COROUTINE = poll("current", THREAD, register("rsp"));

/** None is ever a hit. The coroutine whose frame is at `frame` runs from `start` until `copy` is left. */
function hooksAround(program: Program, module: ObjectFile, copy: FunctionCopy, start: number, frame: Term): Site[] {
  // An inlined copy counts as a little deeper than the function that holds it.
  const stackAt = (address: number): Term =>
    plus(bareScope(program, module, address).frameAddress, -Math.min(depthOf(copy), WORD - 1));
  const hook = (address: number, when: Term): Site => ({ ...bareSite(program, module, address), when });
  const exits = suspensionsIn(module, copy, start);
  if ([start, ...exits.map(({ address }) => address)].some((it) => stackAt(it).op === "missing")) return [];
  return [
    hook(start, poll("enter", THREAD, stackAt(start), frame)),
    ...exits.map(({ address, suspends }) =>
      hook(address, select(suspends(frame), poll("leave", THREAD, stackAt(address)), ZERO)),
    ),
  ];
}

export function coroutineTaskSites(program: Program, module: ObjectFile, recordsStarts: boolean): TaskSite[] {
  const [starts, hooks]: [TaskSite[], Site[]] = [[], []];
  for (const start of [...resumersIn(module).values()].flat()) {
    const resumer = module.debugInfo()?.functionAt(start);
    if (!resumer) continue;
    hooks.push(...hooksAround(program, module, resumer, start, RESUMED_FRAME));
    for (const ramp of rampsOf(module, resumer)) {
      const isEager = clangCoroutineOf(module, ramp)?.isLazy === false;
      for (const copy of ramp.copies) {
        const runsBody = isEager || copy.inlinedCalls.some(({ source }) => source === resumer.source);
        for (const { address, frame } of runsBody || recordsStarts ? creationsIn(module, copy, start) : []) {
          const started = { address: frame, id: coroutineNumber(frame), parent: coroutineNumber(RUNNING_COROUTINE) };
          if (recordsStarts) starts.push({ site: bareSite(program, module, address), fields: startFields(started) });
          if (runsBody) hooks.push(...hooksAround(program, module, copy, address, frame));
        }
      }
    }
  }
  // A start is recorded while its parent is still the one that runs.
  return [...starts, ...hooks.map((site) => ({ site, fields: [] }))];
}
