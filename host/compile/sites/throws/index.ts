// `throw:TYPE`: sites in each language's runtime, where it raises an exception or begins a panic.

import type { ObjectFile } from "../../../symbols/object-file.js";
import type { Program } from "../../../symbols/program.js";
import type { Site } from "../../../symbols/site.js";
import { errors } from "../errors.js";
import { exceptionSites } from "./cpp.js";
import { goPanicSites } from "./go.js";
import { rustPanicSites } from "./rust.js";

export function throwSites(program: Program, modules: readonly ObjectFile[], glob: string): Site[] {
  const finders = [exceptionSites, rustPanicSites, goPanicSites];
  const sites = modules.flatMap((module) => finders.flatMap((find) => find(program, module, glob)));
  if (sites.length === 0) throw errors.nothingThrows(glob, program.modules[0]!.name);
  return sites;
}
