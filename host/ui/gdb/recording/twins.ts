// GDB takes two tracepoints at one address for the same, whatever they collect, unless their pass counts differ. So all
// but the first are given counts that are too large to be meant.

import type { Definition } from "../format/experiment.js";

const NEVER_REACHED = 2_000_000_000;

export function toldApart(definitions: readonly Definition[]): Definition[] {
  const taken = new Set<bigint>();
  return definitions.map((definition) => {
    const isTwin = taken.has(definition.address);
    taken.add(definition.address);
    return isTwin ? { ...definition, passCount: NEVER_REACHED + definition.number } : definition;
  });
}

export const meantPassCount = (passCount: number): number => (passCount > NEVER_REACHED ? 0 : passCount);
