// Where Go's runtime has a goroutine go on, besides at the targets of branches and after calls.

import { onceEach } from "../../model/memo.js";
import { codeOf } from "../module-code.js";
import type { ObjectFile } from "../object-file.js";

/** Whether the runtime works this address out and jumps to it. Every goroutine returns to the second byte of `goexit`. */
export function isEnteredByRuntime(module: ObjectFile, address: number): boolean {
  const go = module.goFunctions().at(address);
  return !!go && (address === go.recovery || (address === go.start + 1 && go.name === "runtime.goexit"));
}

/** A signal preempts a goroutine at any instruction, by making it call `asyncPreempt`. This is that function's only `ret`. */
export const returnFromPreemption = onceEach((module: ObjectFile): { address?: number } => {
  const go = module.goFunctions().all.find((it) => it.isAssembly && it.name === "runtime.asyncPreempt");
  const returns =
    (go &&
      codeOf(module)
        .functionAt(go.start)
        ?.instructions.filter((it) => it.flow === "return")) ??
    [];
  return returns.length === 1 ? { address: returns[0]!.address } : {};
});
