// Builds the trampolines of one module's plan.

import { NATIVE } from "../../generated/layout.js";
import { liveAddress, type LiveAddress } from "../../model/address.js";
import type { PlannedPatch } from "../../model/plan.js";
import type { Patches } from "../plan-patches.js";
import { Assembler, Label } from "./assembler.js";
import { type Exits, type GeneratedCode, PATCH_KIND, type PatchColumns, type Points } from "./link.js";
import { relocate } from "./relocate.js";

/** At one instruction, hooks run in this order. `call` is skipped by the function's own loops. */
const STAGES = ["call", "instruction", "system-call", "guard"] as const;

export interface Hook {
  /** Of the instruction before which it runs. */
  readonly address: number;
  readonly stage: (typeof STAGES)[number];
  /** A thread may wait in it while the patches change, and must then meet the new hooks of the very next instruction. */
  readonly holds?: boolean | undefined;
  emit(code: Assembler): void;
}

const TRAMPOLINE_ALIGNMENT = 16;

/** `starts` are those of the patches' trampolines. */
function patchColumnsOf({ patches }: Patches, starts: Uint32Array): PatchColumns {
  type Row = Record<"address" | "kind" | "codeOffset" | "start" | "partner", number>;
  const rows = patches.flatMap(({ instructions, codeOffset, method, island }, index): Row | Row[] => {
    const [{ address }, start] = [instructions[0]!, starts[index]!];
    if (method === "trap" || island === undefined)
      return { address, kind: PATCH_KIND[method], codeOffset, start, partner: 0 };
    const islandOffset = instructions.reduce((offset, { length }) => offset + length, codeOffset);
    return [
      { address, kind: PATCH_KIND.shortJump, codeOffset, start, partner: island },
      { address: island, kind: PATCH_KIND.island, codeOffset: islandOffset, start, partner: address },
    ];
  });
  rows.sort((a, b) => a.address - b.address);
  return {
    addresses: Float64Array.from(rows, ({ address }) => address),
    kinds: Uint8Array.from(rows, ({ kind }) => kind),
    codeOffsets: Uint32Array.from(rows, ({ codeOffset }) => codeOffset),
    starts: Uint32Array.from(rows, ({ start }) => start),
    partners: Float64Array.from(rows, ({ partner }) => partner),
  };
}

export class Trampolines {
  readonly #code: Assembler;
  /** The hooks that are still to be written, the next one last. */
  readonly #hooks: Hook[];
  /** By the address of an instruction that a loop leads back to. */
  readonly #afterCallHooks = new Map<number, Label>();
  /** One for each patch. */
  readonly #starts: Uint32Array;
  readonly #points: Record<keyof Points, number[]> = { offsets: [], addresses: [], kinds: [], entrances: [] };
  readonly #exits: Record<keyof Exits, number[]> = { ends: [], targets: [], afterHolds: [] };

  constructor(
    readonly plan: Patches,
    readonly bias: bigint,
    hooks: readonly Hook[],
  ) {
    this.#code = new Assembler(bias);
    const loopHeads = new Set(plan.patches.flatMap(({ instructions }) => instructions.map((it) => it.loopsTo)));
    for (const { address, stage } of hooks)
      if (stage === "call" && loopHeads.has(address)) this.#afterCallHooks.set(address, new Label());
    this.#hooks = hooks.toSorted((a, b) => a.address - b.address).reverse();
    this.#starts = Uint32Array.from(plan.patches, (patch, index) =>
      this.#emitTrampoline(patch, plan.patches[index + 1]),
    );
  }

  /** Adds code that no patch leads to, and gives its offset. */
  append(emit: (code: Assembler) => void): number {
    const start = this.#code.size;
    emit(this.#code);
    this.#code.emitDeferred();
    return start;
  }

  finish(): Omit<GeneratedCode, "signalProbe" | "removable"> {
    const { offsets, addresses, kinds, entrances } = this.#points;
    const points = {
      offsets: Uint32Array.from(offsets),
      addresses: Float64Array.from(addresses),
      kinds: Uint8Array.from(kinds),
      entrances: Uint32Array.from(entrances.sort((a, b) => addresses[a]! - addresses[b]!)),
    };
    const { ends, targets, afterHolds } = this.#exits;
    const exits = {
      ends: Uint32Array.from(ends),
      targets: Float64Array.from(targets),
      afterHolds: Uint32Array.from(afterHolds),
    };
    return { ...this.#code.finish(), patches: patchColumnsOf(this.plan, this.#starts), points, exits };
  }

  #live(address: number): LiveAddress {
    return liveAddress(BigInt(address) + this.bias);
  }

  #emitTrampoline({ instructions, codeOffset }: PlannedPatch, next: PlannedPatch | undefined): number {
    const code = this.#code;
    code.align(TRAMPOLINE_ALIGNMENT);
    const start = code.size;
    let [offset, end] = [codeOffset, 0];
    for (const { address, length, isPortable, leaves, loopsTo } of instructions) {
      this.#addPoint(address, offset === codeOffset ? NATIVE.POINT_FIRST : NATIVE.POINT_INSIDE, true);
      const hooks = this.#emitHooks(address, NATIVE.POINT_HOOKED);
      const bytes = this.plan.originalCode.subarray(offset, (offset += length));
      const redirect = loopsTo === undefined ? undefined : this.#afterCallHooks.get(loopsTo);
      const jump = isPortable ? void code.data(bytes) : relocate(code, bytes, this.#live(address), redirect);
      if (jump) this.#addPoint(address, NATIVE.POINT_CALLING, false, jump.offset);
      if (leaves) return (code.emitDeferred(), start);
      end = address + length;
      if (hooks.some(({ holds }) => holds)) this.#emitExitAfterHold(end);
    }
    // An instruction that cannot move, such as `syscall`, has its hooks in the patch before it.
    const isHooked = this.#hooks.at(-1)?.address === end && next?.instructions[0]!.address !== end;
    this.#addPoint(end, isHooked ? NATIVE.POINT_FOLLOWING : NATIVE.POINT_EXIT, isHooked);
    if (isHooked) this.#emitHooks(end, NATIVE.POINT_FOLLOWING_HOOKED);
    code.jmp(this.#live(end));
    this.#exits.ends.push(code.size);
    this.#exits.targets.push(end);
    code.emitDeferred();
    return start;
  }

  #emitExitAfterHold(target: number): void {
    const next = new Label();
    this.#code.jmp(next);
    this.#code.bind(next);
    this.#exits.afterHolds.push(this.#exits.ends.length);
    this.#exits.ends.push(this.#code.size);
    this.#exits.targets.push(target);
  }

  #addPoint(address: number, kind: number, isEntrance: boolean, offset = this.#code.size): void {
    const { offsets, addresses, kinds, entrances } = this.#points;
    if (isEntrance) entrances.push(offsets.length);
    offsets.push(offset);
    addresses.push(address);
    kinds.push(kind);
  }

  #emitHooks(address: number, hookedKind: number): Hook[] {
    const reached = this.#hooks.splice(this.#hooks.findLastIndex((hook) => hook.address > address) + 1);
    // A hook in padding that never runs has been passed over.
    const hooks = reached.filter((hook) => hook.address === address).reverse();
    if (hooks.length === 0) return hooks;
    for (const stage of STAGES) {
      // The guard's hook may run again, as it does where a signal comes before the call.
      if (stage === "guard") this.#addPoint(address, hookedKind, true);
      for (const hook of hooks) {
        if (hook.stage !== stage) continue;
        // A thread that stands at the `syscall` itself has passed the patch, and would go unguarded.
        if (stage === "system-call") this.#addPoint(address, NATIVE.POINT_SYSTEM_CALL, true);
        hook.emit(this.#code);
        if (stage === "guard") this.#addPoint(address, hookedKind, false);
      }
      const afterCallHooks = stage === "call" && this.#afterCallHooks.get(address);
      if (afterCallHooks) this.#code.bind(afterCallHooks);
    }
    return hooks;
  }
}
