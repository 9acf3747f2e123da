// Functions come from symbols alone. Debug information would add the inlined ones, but takes too long for a key press.

import { systemCalls } from "../../../compile/sites/system-calls.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import { sourceNameOf } from "../../../symbols/resolve/addresses.js";
import { withSubject } from "../subject.js";

/** What the compiler adds to the name of a function's clone or piece. */
const CLONE_SUFFIX = /(\.(isra|constprop|part|cold|lto_priv|llvm|localalias|abi0)\b.*)$/;

function functionsOf(module: ObjectFile, start: string): string[] {
  // Demangling is slow, and a mangled name holds each part of the plain one.
  const stem = /^\w*/.exec(start)![0];
  const symbols = module.symbols().code.filter(({ name }) => name.includes(stem));
  return symbols.map(({ name }) => sourceNameOf(name.replace(CLONE_SUFFIX, "")));
}

export async function locationsFor(typed: string, target?: string, file?: string): Promise<string[]> {
  if (/^\S+%\w*$/.test(typed)) return [typed.replace(/\w*$/, "return")];
  if (typed.startsWith("syscall:")) return Array.from(systemCalls().values(), ({ name }) => `syscall:${name}`);
  if (typed.startsWith("signal:")) return ["signal:fatal"];
  if (typed === "throw:") return ["throw:*"];
  if (/\s/.test(typed) || (target ?? file) === undefined) return [];
  delete process.env.DEBUGINFOD_URLS;
  return withSubject(file, { process: target }, (program) => {
    const [, module, start = typed] = /^([^!]+)!(.*)$/.exec(typed) ?? [];
    const modules = typed === "" ? program.modules.slice(0, 1) : program.modulesMatching(module);
    const names = modules.flatMap((it) => functionsOf(it, start));
    return module === undefined ? names : names.map((name) => `${module}!${name}`);
  });
}
