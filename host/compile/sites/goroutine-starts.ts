// Where Go starts a goroutine. Ids are handed out in batches, so they do not tell during which call one was started.

import type { Field } from "../../model/probe.js";
import { GOROUTINE_START_FIELDS } from "../../model/task.js";
import { load, plus, register, type Term } from "../../model/term.js";
import { runtimeOffset } from "../../symbols/go/release.js";
import type { Program } from "../../symbols/program.js";
import type { Site } from "../../symbols/site.js";
import { exitsOf } from "./exits.js";
import { bareSite } from "./symbols.js";

/** It returns the new `runtime.g`, which cannot run yet. */
const STARTER = "runtime.newproc1";
const STARTED = register("rax");

/** What it records is no hit. */
export interface TaskSite {
  readonly site: Site;
  readonly fields: Field[];
}

export function startFields(terms: Record<(typeof GOROUTINE_START_FIELDS)[number], Term>): Field[] {
  return GOROUTINE_START_FIELDS.map((name) => ({ kind: "result", term: terms[name] }));
}

/** Those of the modules in which `sites` are in Go code. */
export function goroutineStarts(program: Program, sites: readonly Site[], warn: (warning: string) => void): TaskSite[] {
  const inGo = sites.filter(({ module, address }) => module.isGoAt(address));
  return Array.from(new Map(inGo.map((site) => [site.module, site]))).flatMap(([module, site]) => {
    const id = runtimeOffset(module, site.scope(), "runtime.g goid");
    const parent = runtimeOffset(module, site.scope(), "runtime.g parentGoid");
    const starter = module.goFunctions().all.find(({ name }) => name === STARTER);
    const exits = starter && exitsOf(module, starter.start)?.filter(({ to }) => to === "caller");
    if (id === undefined || parent === undefined || !exits?.length) {
      warn(
        `--within keeps nothing of the goroutines that a call starts, since their parents are not known in ${module.name}`,
      );
      return [];
    }
    const terms = { address: STARTED, id: load(plus(STARTED, id)), parent: load(plus(STARTED, parent)) };
    const fields = startFields(terms);
    return exits.map(({ address }) => ({ site: bareSite(program, module, address), fields }));
  });
}
