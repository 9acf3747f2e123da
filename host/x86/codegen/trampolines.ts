// Builds the trampolines of one module's plan, and the patches that lead to them.

import { NATIVE } from "../../generated/layout.js";
import { advance, liveAddress, type LiveAddress } from "../../model/address.js";
import type { PlannedPatch } from "../../model/plan.js";
import type { Patches } from "../plan-patches.js";
import { addressOf, Assembler, Label } from "./assembler.js";
import { encode, encodeBranch } from "./encode.js";
import { relocate } from "./relocate.js";

/** At one instruction, hooks run in this order. `call` is skipped by the function's own loops. */
const STAGES = ["call", "instruction", "system-call", "guard"] as const;

export interface Hook {
  /** Of the instruction before which it runs. */
  readonly address: number;
  readonly stage: (typeof STAGES)[number];
  emit(code: Assembler): void;
}

export interface Patch {
  readonly address: LiveAddress;
  readonly original: Uint8Array;
  readonly replacement: Uint8Array;
  /** A trap or a short jump, which needs something else to be in place. */
  readonly depends: boolean;
  /** For an island: the short jump that leads to it. */
  readonly shortJump?: LiveAddress;
}

/** A place in a trampoline that stands for one of the program's instructions. layout.h explains the kinds. */
export interface Point {
  /** From the start of the code. */
  readonly offset: number;
  /** In the module's file. */
  readonly address: number;
  readonly kind: number;
  /** A thread that is to go on at that instruction, in this state, is put here. */
  readonly isEntrance: boolean;
}

export interface LinkedTrampolines {
  readonly code: Uint8Array;
  readonly patches: readonly Patch[];
  /** In the order of the code. */
  readonly points: readonly Point[];
  /** Where a thread goes on that would have come to one of these addresses, which the patches cover. */
  readonly movesIn: ReadonlyMap<LiveAddress, LiveAddress>;
  /** The jumps by which trampolines go back: where each ends, and where it leads. */
  readonly exits: readonly { readonly end: LiveAddress; readonly to: LiveAddress }[];
}

const TRAMPOLINE_ALIGNMENT = 16;

/** `size` is that of the displacement. */
const JUMPS = { short: { form: "Jmp_rel8_64", size: 1 }, near: { form: "Jmp_rel32_64", size: 4 } } as const;

function jumpAt(address: LiveAddress, target: LiveAddress, reach: keyof typeof JUMPS): Uint8Array {
  const { form, size } = JUMPS[reach];
  const jump = Buffer.from(encodeBranch(form));
  jump.writeIntLE(Number(target - address) - jump.length, jump.length - size, size);
  return jump;
}

export class Trampolines {
  readonly #code = new Assembler();
  /** The hooks that are still to be written, the next one last. */
  readonly #hooks: Hook[];
  /** By the address of an instruction that a loop leads back to. */
  readonly #afterCallHooks = new Map<number, Label>();
  /** One for each patch. */
  readonly #starts: Label[];
  readonly #points: Point[] = [];
  readonly #exits: { label: Label; to: LiveAddress }[] = [];

  constructor(
    readonly plan: Patches,
    readonly bias: bigint,
    hooks: readonly Hook[],
  ) {
    const loopHeads = new Set(plan.patches.flatMap(({ instructions }) => instructions.map((it) => it.loopsTo)));
    for (const { address, stage } of hooks)
      if (stage === "call" && loopHeads.has(address)) this.#afterCallHooks.set(address, new Label());
    this.#hooks = hooks.toSorted((a, b) => a.address - b.address).reverse();
    this.#starts = plan.patches.map((patch, index) => this.#emitTrampoline(patch, plan.patches[index + 1]));
  }

  /** Adds code that no patch leads to. */
  append(emit: (code: Assembler) => void): Label {
    const start = this.#code.bind();
    emit(this.#code);
    this.#code.emitDeferred();
    return start;
  }

  get size(): number {
    return this.#code.size;
  }

  link(base: LiveAddress): LinkedTrampolines {
    const patches: Patch[] = [];
    this.plan.patches.forEach(({ instructions, codeOffset, method, island }, index) => {
      const add = (address: LiveAddress, offset: number, replacement: Uint8Array, shortJump?: LiveAddress): void => {
        const depends = !shortJump && (method === "trap" || island !== undefined);
        const original = this.plan.originalCode.subarray(offset, offset + replacement.length);
        patches.push({ address, original, replacement, depends, shortJump });
      };
      const start = this.#live(instructions[0]!.address);
      const trampoline = addressOf(this.#starts[index]!, base);
      if (method === "trap") return add(start, codeOffset, encode("Int3", []));
      if (island === undefined) return add(start, codeOffset, jumpAt(start, trampoline, "near"));
      const islandOffset = instructions.reduce((offset, { length }) => offset + length, codeOffset);
      add(start, codeOffset, jumpAt(start, this.#live(island), "short"));
      add(this.#live(island), islandOffset, jumpAt(this.#live(island), trampoline, "near"), start);
    });
    const points = this.#points;
    const inside = points.filter(({ kind }) => kind === NATIVE.POINT_INSIDE);
    const movesIn = new Map(inside.map(({ address, offset }) => [this.#live(address), advance(base, offset)]));
    const exits = this.#exits.map(({ label, to }) => ({ end: addressOf(label, base), to }));
    return { code: this.#code.link(base), patches, points, movesIn, exits };
  }

  #live(address: number): LiveAddress {
    return liveAddress(BigInt(address) + this.bias);
  }

  #emitTrampoline({ instructions, codeOffset }: PlannedPatch, next: PlannedPatch | undefined): Label {
    const code = this.#code;
    code.align(TRAMPOLINE_ALIGNMENT);
    const start = code.bind();
    let [offset, end] = [codeOffset, 0];
    for (const { address, length, isPortable, leaves, loopsTo } of instructions) {
      this.#addPoint(address, offset === codeOffset ? NATIVE.POINT_FIRST : NATIVE.POINT_INSIDE, true);
      this.#emitHooks(address, NATIVE.POINT_HOOKED);
      const bytes = this.plan.originalCode.subarray(offset, (offset += length));
      const redirect = loopsTo === undefined ? undefined : this.#afterCallHooks.get(loopsTo);
      const jump = isPortable ? void code.data(bytes) : relocate(code, bytes, this.#live(address), redirect);
      if (jump) this.#addPoint(address, NATIVE.POINT_CALLING, false, jump.offset);
      if (leaves) return (code.emitDeferred(), start);
      end = address + length;
    }
    // An instruction that cannot move, such as `syscall`, has its hooks in the patch before it.
    const isHooked = this.#hooks.at(-1)?.address === end && next?.instructions[0]!.address !== end;
    this.#addPoint(end, isHooked ? NATIVE.POINT_FOLLOWING : NATIVE.POINT_EXIT, isHooked);
    if (isHooked) this.#emitHooks(end, NATIVE.POINT_FOLLOWING_HOOKED);
    const to = this.#live(end);
    code.jmp(to);
    this.#exits.push({ label: code.bind(), to });
    code.emitDeferred();
    return start;
  }

  #addPoint(address: number, kind: number, isEntrance: boolean, offset = this.#code.size): void {
    this.#points.push({ offset, address, kind, isEntrance });
  }

  #emitHooks(address: number, hookedKind: number): void {
    const reached = this.#hooks.splice(this.#hooks.findLastIndex((hook) => hook.address > address) + 1);
    // A hook in padding that never runs has been passed over.
    const hooks = reached.filter((hook) => hook.address === address).reverse();
    if (hooks.length === 0) return;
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
  }
}
