import { cached } from "../model/memo.js";
import type { ObjectFile } from "./object-file.js";
import { ModuleCode } from "../x86/index.js";

const codes = new WeakMap<ObjectFile, ModuleCode>();

/** It has no unwind data, so most of its functions are known from nothing but their code. */
function isMusl(module: ObjectFile): boolean {
  return module.exported("__dls3") !== undefined;
}

/** Finding sites and planning their patches decode the same functions, so they share one of these. */
export function codeOf(module: ObjectFile): ModuleCode {
  return cached(codes, module, () => new ModuleCode(module.code(), isMusl(module)));
}

export const forgetCode = (module: ObjectFile): boolean => codes.delete(module);

export function prepareCode(module: ObjectFile): void {
  codeOf(module).prepare();
}
