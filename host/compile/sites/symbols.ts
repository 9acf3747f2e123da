// Functions as the linker knows them. Debug information has no say, so a static namesake or an inlined copy is no site,
// and a library has the same sites with its debug symbols as without.

import { fileAddress } from "../../model/address.js";
import { TracepinError } from "../../model/error.js";
import type { EventLocation } from "../../model/location.js";
import { calleeNames } from "../../symbols/module-code.js";
import { globToRegExp } from "../../symbols/names/patterns.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { positionsIn } from "../../symbols/resolve/addresses.js";
import type { Site } from "../../symbols/site.js";
import { FRAME_AT_EDGE } from "../../x86/index.js";
import { NUMBERED_ARGUMENTS } from "./callee.js";
import { bareScope, eventScope } from "./event-scope.js";
import { type Exit, exitsOf } from "./exits.js";
import { returnsOf } from "./returns.js";
import { TailCalls } from "./tail-calls.js";

type SymbolLocation = Extract<EventLocation, { kind: "symbols" }> & { readonly returns?: true };

/** An instruction, without the variables of the code around it. */
export function bareSite(program: Program, module: ObjectFile, address: number): Site {
  return {
    module,
    address: fileAddress(address),
    kind: "address",
    position: positionsIn(module, address).at(-1) ?? {},
    scope: () => bareScope(program, module, address),
    functionEntry: () => undefined,
  };
}

function entrySite(program: Program, module: ObjectFile, address: number): Site {
  const site = bareSite(program, module, address);
  const atEntry = { atCall: true, frameAddress: FRAME_AT_EDGE, parameters: [] };
  return { ...site, kind: "call", scope: () => eventScope(site.scope(), atEntry), functionEntry: () => site.address };
}

/** Stripping leaves Go's own table, and a Go function's site must follow its stack check. */
function goEntriesIn(program: Program, module: ObjectFile, globs: readonly string[]): Site[] {
  if (!module.isGo || globs.length === 0) return [];
  const patterns = globs.map(globToRegExp);
  const functions = module.goFunctions().all.filter(({ name }) => patterns.some((it) => it.test(name)));
  return functions.flatMap(({ name }) =>
    program.resolve({ kind: "function", name }, [module]).filter(({ kind }) => kind === "call"),
  );
}

function entriesIn(program: Program, module: ObjectFile, names: ReadonlySet<string>): Site[] {
  // Others can call only what a library exports.
  const symbols = module === program.modules[0] ? module.symbols().code : module.dynamic().symbols();
  const functions = symbols.filter((it) => it.defined && it.kind === "function" && !it.local && names.has(it.name));
  return Array.from(new Set(functions.map(({ start }) => start)), (address) => entrySite(program, module, address));
}

function jumpsToMemset(module: ObjectFile, { to }: Exit): boolean {
  return to !== "caller" && calleeNames(module, to).includes("memset");
}

/**
 * `calloc` may end by jumping to `memset`, whose result is its first argument. To follow that jump would slow every
 * `memset` in the program, and cannot be done before a static program has chosen which to use.
 */
function exitSites(program: Program, modules: readonly ObjectFile[], entry: Site): Site[] {
  const { module } = entry;
  const clearing = exitsOf(module, Number(entry.address))?.filter((exit) => jumpsToMemset(module, exit)) ?? [];
  return returnsOf(entry, new TailCalls(program.image, modules)).map((site) => {
    if (!clearing.some(({ address }) => address === Number(site.address))) return site;
    const given = new Map(["retval", "retword"].map((name) => [name, NUMBERED_ARGUMENTS[0]!]));
    return { ...site, tailCallHooks: undefined, scope: () => ({ ...site.scope(), given }) };
  });
}

export function symbolSites(program: Program, modules: readonly ObjectFile[], location: SymbolLocation): Site[] {
  const { names, returns, whenAbsent } = location;
  const isOfGo = (name: string): boolean => name.startsWith("runtime.");
  const entries = modules.flatMap((module) => [
    ...entriesIn(program, module, new Set(names.filter((name) => !isOfGo(name)))),
    ...goEntriesIn(program, module, names.filter(isOfGo)),
  ]);
  const sites = returns ? entries.flatMap((entry) => exitSites(program, modules, entry)) : entries;
  if (sites.length > 0) return sites;
  const main = program.modules[0]!;
  if (whenAbsent && modules.includes(main) && !(main.isGo && main.goFunctions().all.length > 0)) throw whenAbsent;
  throw new TracepinError("location", `no module defines \`${names[0]}\``);
}
