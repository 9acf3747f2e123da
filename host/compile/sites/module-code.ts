import { cached } from "../../model/memo.js";
import type { Module } from "../../symbols/object-file.js";
import { ModuleCode } from "../../x86/index.js";

const codes = new WeakMap<Module, ModuleCode>();

/** It has no unwind data, so most of its functions are known from nothing but their code. */
function isMusl(module: Module): boolean {
  return module.exported("__dls3") !== undefined;
}

/** Finding sites and planning their patches decode the same functions, so they share one of these. */
export function codeOf(module: Module): ModuleCode {
  return cached(codes, module, () => new ModuleCode(module.code(), isMusl(module)));
}

export function prepareCode(module: Module): void {
  codeOf(module).prepare();
}
