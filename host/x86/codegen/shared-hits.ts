// Most sites of a glob differ from many others in nothing but their probes' numbers. Each of those passes its number to
// one routine. That adds a call to a hit, and spares the program tens of megabytes of code that no cache would hold.

import { walksStack } from "../../model/statement.js";
import type { Term } from "../../model/term.js";
import { entryValuesIn } from "../frame-access.js";
import type { Assembler, Label } from "./assembler.js";
import { emitRoutineCall, type Surroundings } from "./hit-frame.js";
import type { ProbeAtSite } from "./hit.js";
import { emitRoutine, emitBody, hasOnlyHits, type TrampolineBody } from "./trampoline-body.js";
import { Trie } from "./trie.js";

/** Frames differ from site to site, and a probe that only copies registers has no use for its own. */
function frameOf({ program: { condition, fields }, frameAddress }: ProbeAtSite): Term | undefined {
  return condition || fields.some(({ kind }) => kind !== "word") ? frameAddress : undefined;
}

/** Stacks and steps start from the site's own address, and probes with a `when` are chosen among together. */
function isShareable({ program: { when, fields, statements }, stepping }: ProbeAtSite): boolean {
  return !when && !stepping && !fields.some(({ kind }) => kind === "stack") && !walksStack(statements);
}

export class SharedHits {
  readonly #routines = new Trie<Label>();

  /** Only the probes of these `tracepoints` share code. */
  constructor(
    readonly surroundings: Surroundings,
    readonly tracepoints: ReadonlySet<number>,
  ) {}

  emit(code: Assembler, body: TrampolineBody): void {
    const isServed =
      hasOnlyHits(body) && body.hits.every((hit) => this.tracepoints.has(hit.tracepoint) && isShareable(hit));
    emitBody(
      code,
      this.surroundings,
      body,
      isServed ? (around): void => this.#emitCalls(code, around, body) : undefined,
    );
  }

  #emitCalls(code: Assembler, around: Surroundings, { hits }: TrampolineBody): void {
    for (const hit of hits) {
      const likeness = this.#likenessOf(hit);
      likeness.value ??= code.defer(() => emitRoutine(code, this.surroundings, hit));
      emitRoutineCall(code, around, likeness.value, hit.number);
    }
  }

  /** A tracepoint's number settles its `every` and its `limit`, and the sharing of terms makes equal ones the same. */
  #likenessOf(hit: ProbeAtSite): Trie<Label> {
    let likeness = this.#routines.at(hit.program).at(hit.tracepoint).at(hit.isTrap).at(frameOf(hit));
    if (hit.withinRole) likeness = likeness.at(hit.withinRole).at(hit.taskWord !== undefined);
    for (const value of entryValuesIn(hit.program)) likeness = likeness.at(hit.entrySlot(value));
    return likeness;
  }
}
