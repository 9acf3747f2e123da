// A variable's place differs from one instruction to the next. So each instruction that `while-stepping` can be seen to
// reach is a site with its own scope, and one more site, with globals only, serves wherever else the thread goes.

import type { Program } from "../../symbols/program.js";
import { addressSite } from "../../symbols/resolve/addresses.js";
import type { Site } from "../../symbols/site.js";
import { endOf, indexOfInstruction, leaves } from "../../x86/index.js";
import { codeOf } from "./module-code.js";
import { globalScope, signalledSite } from "./signalled.js";

const MOST_INSTRUCTIONS = 400;

/** Nearest first. A call is taken to return, and a jump through a table to stay in its function. */
function reachable({ module, address }: Site, steps: number): number[] {
  const code = codeOf(module);
  const distances = new Map([[Number(address), 0]]);
  for (const [at, distance] of distances) {
    if (distance === steps || distances.size > MOST_INSTRUCTIONS) break;
    const holder = code.functionAt(at);
    const instruction = holder?.instructions[indexOfInstruction(holder, at)];
    if (!holder || !instruction) continue;
    const cases = instruction.flow === "indirect-jump" ? holder.instructions.map((it) => it.address) : [];
    for (const next of [...(leaves(instruction) ? [] : [endOf(instruction)]), instruction.target, ...cases]) {
      if (next !== undefined && !distances.has(next) && code.rangeAt(next)) distances.set(next, distance + 1);
    }
  }
  return [...distances.keys()].slice(0, MOST_INSTRUCTIONS);
}

/** With no `steps` to look ahead, there is only the site for everywhere. */
export function stepSites(program: Program, hit: Site, steps: number): Site[] {
  const { module } = hit;
  const addresses = steps === 0 ? [] : reachable(hit, steps);
  return [
    ...addresses.map((address): Site => ({ ...addressSite(program.image, module, address), kind: "step" })),
    signalledSite(module, "step", globalScope(program, module)),
  ];
}
