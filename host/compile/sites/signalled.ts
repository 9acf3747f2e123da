// What the sites have in common whose hits may be at any instruction.

import { constants } from "node:os";
import { EVENT } from "../../generated/layout.js";
import { fileAddress } from "../../model/address.js";
import { constant, EVENT_PC, missing, type Term } from "../../model/term.js";
import type { EnumType } from "../../model/type.js";
import { absent, type Scope, type Value } from "../../model/value.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { addressSite } from "../../symbols/resolve/addresses.js";
import { SiteScope } from "../../symbols/scope/site-scope.js";
import type { Site } from "../../symbols/site.js";
import { endOf, indexOfInstruction, leaves } from "../../x86/index.js";
import { computed } from "../expression/places.js";
import { provided } from "../expression/terms.js";
import { INT, VOID_POINTER } from "../expression/types.js";
import { codeOf } from "../../symbols/module-code.js";
import { eventScope } from "./event-scope.js";

const PROGRAM_COUNTER = computed(VOID_POINTER, EVENT_PC);

/** Globals and types, as the program or library itself sees them. */
export function globalScope({ image }: Program, module: ObjectFile, given: readonly [string, Value][] = []): Scope {
  const globals = new SiteScope({ image, module, point: { address: 0, view: 0 }, copy: undefined, entry: undefined });
  return {
    pc: constant(0),
    language: module.isGo ? "go" : "c",
    atCall: false,
    frameAddress: missing("the frame is not known here; $stack has the callers"),
    parameters: [],
    locals: [],
    given: new Map([["rip", PROGRAM_COUNTER], ["pc", PROGRAM_COUNTER], ...given]),
    global: (name) => globals.global(name),
    type: (name) => globals.type(name),
    errno: () => globals.errno(),
  };
}

export function signalledSite(module: ObjectFile, kind: Site["kind"], scope: Scope): Site {
  const address = fileAddress(0);
  return {
    module,
    address,
    kind,
    hasVaryingPc: true,
    position: {},
    scope: () => scope,
    functionEntry: () => undefined,
  };
}

const SIGNAL: EnumType = {
  kind: "enum",
  name: "signal",
  size: INT.size,
  signed: true,
  enumerators: Object.entries(constants.signals).map(([name, number]) => ({ name, value: BigInt(number) })),
};

const FATAL_DEFAULTS = ["$signal", "$fault_address", "$regs", "$stack"];

const ofEvent = (part: "signal" | "address" | "has_address"): Term => ({ op: "event", offset: EVENT[part] });

function fatalSignalSite(program: Program): Site {
  const module = program.modules[0]!;
  const address = provided(ofEvent("has_address"), ofEvent("address"), "the kernel gives no address with this signal");
  const scope = globalScope(program, module, [
    ["signal", computed(SIGNAL, ofEvent("signal"))],
    ["fault_address", computed(VOID_POINTER, address)],
  ]);
  return { ...signalledSite(module, "signal", scope), defaults: FATAL_DEFAULTS };
}

/** Go ends itself by `exit` after a panic that nothing recovers from, or a fatal error, even one that a fault began. */
const GO_DEATHS = { "runtime.fatalpanic": "an unrecovered panic", "runtime.fatalthrow": "a fatal error" };

function goDeathSites(program: Program, module: ObjectFile): Site[] {
  const present = new Set(module.isGo ? module.goFunctions().all.map(({ name }) => name) : []);
  return Object.entries(GO_DEATHS).flatMap(([name, cause]) => {
    const place = absent(`Go ends the program itself, after ${cause}`);
    const given = new Map([
      ["signal", { type: SIGNAL, place }],
      ["fault_address", { type: VOID_POINTER, place }],
    ]);
    return (present.has(name) ? program.resolve({ kind: "function", name }, [module]) : []).map((at): Site => {
      const scope = (): Scope => eventScope(at.scope(), { language: "go", parameters: [], given });
      const { address, position } = at;
      return {
        module,
        address,
        kind: "throw",
        position,
        scope,
        functionEntry: () => undefined,
        defaults: FATAL_DEFAULTS,
      };
    });
  });
}

export function fatalSites(program: Program): Site[] {
  return [fatalSignalSite(program), ...program.modules.flatMap((module) => goDeathSites(program, module))];
}

// A variable's place differs from one instruction to the next. So each instruction that `while-stepping` can be seen to
// reach is a site with its own scope, and one more site, with globals only, serves wherever else the thread goes.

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
