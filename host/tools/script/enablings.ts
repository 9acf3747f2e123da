// Which clauses run at which probes. Clauses with one description share a tracepoint, where that keeps their order.

import { isGlob } from "../../symbols/names/patterns.js";
import { type GivenTargets, inProgram, isAtLine, type Probe, probesOf } from "./descriptions.js";
import type { Macros } from "./macros.js";
import type { Clause, Description } from "./syntax.js";

export interface Enabling {
  readonly probe: Probe;
  /** The first description that named the probe. */
  readonly description: Description;
  readonly clauses: Clause[];
}

const identityOf = (probe: Probe): string =>
  JSON.stringify(inProgram(probe) ? { ...probe, location: undefined } : { name: probe.name });

const mayMeet = (a: string, b: string): boolean => a === b || isGlob(a) || isGlob(b);

/** Tracepoints at one site fire in their order, so a clause cannot join one across another that may share a site. */
export function mayCoincide(a: Probe, b: Probe): boolean {
  if (!inProgram(a) || !inProgram(b) || a.family !== b.family) return false;
  if (isAtLine(a) || isAtLine(b)) return true;
  return mayMeet(a.name, b.name) && mayMeet(a.function, b.function);
}

export function enable(
  clauses: Clause[],
  macros: Macros,
  targets: GivenTargets,
): [Enabling[], Map<Description, Enabling[]>] {
  const all: Enabling[] = [];
  const latest = new Map<string, number>();
  const byDescription = new Map<Description, Enabling[]>();
  const join = (probe: Probe, description: Description): Enabling => {
    const identity = identityOf(probe);
    const index = latest.get(identity);
    if (index !== undefined && !all.slice(index + 1).some((it) => mayCoincide(it.probe, probe))) return all[index]!;
    latest.set(identity, all.length);
    all.push({ probe, description, clauses: [] });
    return all.at(-1)!;
  };
  for (const clause of clauses) {
    for (const description of clause.probes) {
      const enablings = probesOf(description, macros, targets).map((probe) => join(probe, description));
      for (const enabling of enablings) enabling.clauses.push(clause);
      byDescription.set(description, enablings);
    }
  }
  return [all, byDescription];
}
