// What the sites have in common whose hits may be at any instruction.

import { fileAddress } from "../../model/address.js";
import { constant, EVENT_PC, missing } from "../../model/term.js";
import type { Scope, Value } from "../../model/value.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { SiteScope } from "../../symbols/scope/site-scope.js";
import type { Site } from "../../symbols/site.js";
import { computed } from "../expression/places.js";
import { VOID_POINTER } from "../expression/types.js";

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
