// Functions as the linker knows them. Debug information has no say, so a static namesake or an inlined copy is no site,
// and a library has the same sites with its debug symbols as without.

import type { Module } from "../debuginfo/module.js";
import type { Program } from "../debuginfo/program.js";
import { type Site, siteAt } from "../debuginfo/site.js";
import { sourceNameOf } from "../debuginfo/resolve/addresses.js";
import { TracepinError } from "../model/error.js";
import type { EventLocation } from "../model/location.js";
import { returnsOf } from "./returns.js";

type SymbolLocation = Extract<EventLocation, { kind: "symbols" }> & { readonly returns?: true };

function entriesIn({ image }: Program, module: Module, names: readonly string[]): Site[] {
  const wanted = new Set(names);
  // Others can call only what a library exports.
  const symbols = module === image.modules[0] ? module.symbols().code : module.dynamic().symbols();
  const functions = symbols.filter((it) => it.defined && it.kind === "function" && !it.local && wanted.has(it.name));
  const defined = names.flatMap((name) => functions.find((it) => it.name === name) ?? []);
  // Of several names for one address, the first that was asked for stays.
  const distinct = defined.filter(({ start }, index) => defined.findIndex((it) => it.start === start) === index);
  return distinct.map(({ name, start: address }) => {
    const at = { image, module, point: { address, view: 0 }, copy: undefined, entry: address };
    return siteAt(at, "call", { function: sourceNameOf(name) });
  });
}

export function symbolSites(program: Program, modules: readonly Module[], { names, returns }: SymbolLocation): Site[] {
  const entries = modules.flatMap((module) => entriesIn(program, module, names));
  const sites = returns ? returnsOf(program, modules, entries) : entries;
  if (sites.length === 0) throw new TracepinError("location", `no module defines \`${names[0]}\``);
  return sites;
}
