import { cached } from "../model/memo.js";
import { ifReadable } from "./errors.js";
import type { ObjectFile } from "./object-file.js";
import { destinationOf, findWatchedCalls, indexOfInstruction, ModuleCode } from "../x86/index.js";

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

/** Does now what a plan with sites in `module` will need, of it and of the `others` in its process. */
export function prepareCode(module: ObjectFile, others: readonly ObjectFile[]): void {
  codeOf(module).prepare();
  for (const other of others) ifReadable(() => findWatchedCalls(codeOf(other)));
}

/** Whatever follows a call of one of these is reached in another way, such as by the exception that it throws. */
export const NEVER_RETURNING =
  /^(_?exit|_Exit|abort|_*(sig)?longjmp(_chk)?|pthread_exit|__assert_fail|__stack_chk_fail|__cxa_(re)?throw|_Unwind_Resume|_ZSt\d+__throw_\w+)$/;

/** The slot that a stub of the procedure linkage table jumps through. */
export function slotOfStub(module: ObjectFile, stub: number): number | undefined {
  const code = codeOf(module).functionAt(stub);
  const jump = code?.instructions
    .slice(Math.max(0, indexOfInstruction(code, stub)))
    .find(({ flow }) => flow !== "next");
  if (jump?.flow !== "indirect-jump") return undefined;
  return destinationOf(codeOf(module), jump).slot;
}

/** Every name of what a call reaches, by a direct `target` or through a `slot`. */
export function calleeNames(module: ObjectFile, { target, slot }: { target?: number; slot?: number }): string[] {
  const address = target !== undefined && module.file.isStub(target) ? slotOfStub(module, target) : slot;
  const found =
    address === undefined
      ? undefined
      : module
          .dynamic()
          .slots()
          .find((it) => it.address === address);
  const symbols = found?.symbol ? [found.symbol] : module.symbols().startingAt(found?.addend ?? target ?? 0);
  return symbols.map(({ name }) => name);
}
