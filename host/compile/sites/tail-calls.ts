// A call that ends in a jump returns when its callee does. This finds the callees, and theirs in turn, and says what
// their entries and exits must do for it.

import { fileAddress } from "../../model/address.js";
import { cached } from "../../model/memo.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Image } from "../../symbols/process/image.js";
import { targetOfSlot } from "../../symbols/process/linking.js";
import type { TailCallSite } from "../../symbols/site.js";
import { type Exit, exitsOf } from "./exits.js";
import { codeOf, slotOfStub } from "../../symbols/module-code.js";

interface Callee {
  readonly module: ObjectFile;
  readonly entry: number;
}

export class TailCalls {
  /** By the callee's module and address. */
  readonly #tailCallHooks = new Map<string, TailCallSite[]>();

  /** Only the functions of `modules` can be patched. */
  constructor(
    readonly image: Image,
    readonly modules: readonly ObjectFile[],
  ) {}

  /** Those of its callee. Undefined where the exit is not a jump that can be followed. */
  follow(module: ObjectFile, exit: Exit): readonly TailCallSite[] | undefined {
    const callee = this.#calleeOf(module, exit);
    return callee && this.#tailCallHooksOf(callee);
  }

  #tailCallHooksOf({ module, entry }: Callee): TailCallSite[] {
    const atExit = (exit: Exit): TailCallSite => {
      const next = this.#calleeOf(module, exit);
      const role = next ? "pass" : exit.to === "caller" ? "return" : "leave";
      const onward = next && ((): TailCallSite[] => this.#tailCallHooksOf(next));
      return { module, address: fileAddress(exit.address), role, when: exit.when, onward };
    };
    return cached(this.#tailCallHooks, `${module.key} ${entry}`, () => [
      { module, address: fileAddress(entry), role: "arrive" },
      ...(exitsOf(module, entry) ?? []).map(atExit),
    ]);
  }

  #calleeOf(module: ObjectFile, { address, to }: Exit): Callee | undefined {
    if (to === "caller" || module.isGoAt(address)) return undefined;
    const isStub = to.target !== undefined && module.file.isStub(to.target);
    const slot = isStub ? slotOfStub(module, to.target) : to.slot;
    const direct = isStub || to.target === undefined ? undefined : { module, address: to.target };
    const target = slot === undefined ? direct : targetOfSlot(this.image, module, slot);
    if (!target || !this.modules.includes(target.module)) return undefined;
    const { module: owner, address: entry } = target;
    if (owner.isGoAt(entry)) return undefined;
    const code = codeOf(owner).functionAt(entry);
    return code?.start === entry && code.instructions.length > 0 && code.undecodedFrom === undefined
      ? { module: owner, entry }
      : undefined;
  }
}
