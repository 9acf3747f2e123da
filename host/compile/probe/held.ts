// What a hit records where its thread is then held for an agent script. Memory can be read while the thread waits, so the
// record needs only what memory does not have.

import { GENERAL_REGISTERS, XMM_WORDS } from "../../model/registers.js";
import { register, subterms, type Term, ZERO } from "../../model/term.js";
import { termsOfPlace } from "../expression/places.js";
import type { ProbeSite } from "./collect.js";

const VECTOR_REGISTERS = 16;

const REGISTERS: readonly Term[] = [
  ...[...GENERAL_REGISTERS, "eflags" as const, "fs_base" as const].map(register),
  ...Array.from({ length: VECTOR_REGISTERS * XMM_WORDS }, (_, at): Term => {
    return { op: "vector", index: Math.floor(at / XMM_WORDS), word: at % XMM_WORDS };
  }),
];

const KNOWN_ONLY_AT_HIT = new Set<Term["op"]>(["vector", "x87", "atEntry", "goroutine", "event", "call", "poll"]);

/** Before any other field. The runtime writes the hold's ticket over the first. */
export function recordMachine({ list, scope }: ProbeSite): void {
  list.add({ kind: "word", term: ZERO });
  for (const term of REGISTERS) list.hold(term);
  const values = [...scope.parameters, ...scope.locals, ...(scope.given?.values() ?? [])];
  const roots = values.flatMap(({ place, length }) => [...termsOfPlace(place), ...(length ? [length] : [])]);
  for (const term of subterms(roots)) if (KNOWN_ONLY_AT_HIT.has(term.op)) list.hold(term);
}
