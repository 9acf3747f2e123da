// The note that describes a stored plan's probes to the trace, kept in the cache as it was last encoded. It holds addresses,
// so it serves again only while the modules that it mentions lie where they did: in the same process, or in a program
// with a fixed address.

import type { LoadedPlan } from "../../model/relocation.js";
import { recall, store } from "../../system/cache.js";
import { encodeNote } from "../../trace/schema.js";
import type { NoteEncoder } from "../../trace/trace-writer.js";

/** Fewer are encoded about as soon as they are looked up. */
const LEAST_PROBES = 100;

interface StoredProbes {
  readonly biases: readonly (readonly [module: string, bias: bigint])[];
  readonly payload: Buffer;
}

/** For the probes of a run's first space. */
export const encoderOfProbes =
  (plan: LoadedPlan): NoteEncoder =>
  (note) => {
    const isFirst = note.note === "probes" && note.first === 0;
    if (plan.storedAs === undefined || !isFirst || plan.probes.length < LEAST_PROBES) return encodeNote(note);
    const key = ["probes", plan.storedAs];
    const stored = recall<StoredProbes>(key);
    if (stored?.biases.every(([module, bias]) => plan.loaded.get(module)!.bias === bias)) return stored.payload;
    const payload = encodeNote(note);
    // That has read every term which the note holds.
    const mentioned = new Set(plan.mentioned);
    for (const { module } of plan.probes) mentioned.add(module);
    const biases = Array.from(mentioned, (module) => [module, plan.loaded.get(module)!.bias]);
    store(key, { biases, payload });
    return payload;
  };
