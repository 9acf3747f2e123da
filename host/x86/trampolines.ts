// Builds the trampolines of one module's plan, and the patches that lead to them.

import { NATIVE } from "../generated/layout.js";
import { advance, liveAddress, type LiveAddress } from "../model/address.js";
import { addressOf, Assembler, Label } from "./assembler.js";
import { endOf, type Instruction, leaves } from "./decode.js";
import { encode, encodeBranch } from "./encode.js";
import type { ModuleCode } from "./module-code.js";
import type { Plan } from "./plan.js";
import { instructionsOf, type Region, startOf } from "./regions.js";
import { relocate } from "./relocate.js";

/** At one instruction, hooks run in this order. `call` is skipped by the function's own loops. */
const STAGES = ["call", "instruction", "system-call", "guard"] as const;

export interface Hook {
  readonly region: Region;
  readonly instruction: Instruction;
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
  readonly #hooks = new Map<Instruction, Hook[]>();
  readonly #starts = new Map<Region, Label>();
  readonly #afterCallHooks = new Map<Instruction, Label>();
  readonly #points: Point[] = [];
  readonly #exits: { label: Label; to: LiveAddress }[] = [];

  constructor(
    readonly module: ModuleCode,
    readonly bias: bigint,
    readonly plan: Plan,
    hooks: readonly Hook[],
  ) {
    for (const hook of hooks)
      this.#hooks.set(hook.instruction, this.#hooks.get(hook.instruction)?.concat(hook) ?? [hook]);
    for (const [instruction, here] of this.#hooks) {
      if (here.some(({ stage }) => stage === "call")) this.#afterCallHooks.set(instruction, new Label());
    }
    for (const region of plan.regions) this.#emitTrampoline(region);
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
    const patch = (address: number, replacement: Uint8Array, depends: boolean, shortJump?: LiveAddress): void => {
      const original = this.module.bytes(address, address + replacement.length);
      patches.push({ address: this.#live(address), original, replacement, depends, shortJump });
    };
    for (const [region, label] of this.#starts) {
      const { way } = region;
      const start = this.#live(startOf(region));
      const trampoline = addressOf(label, base);
      if (way.kind === "jump") {
        patch(startOf(region), jumpAt(start, trampoline, "near"), false);
      } else if (way.kind === "trap") {
        patch(startOf(region), encode("Int3", []), true);
      } else {
        const island = this.#live(way.island);
        patch(startOf(region), jumpAt(start, island, "short"), true);
        patch(way.island, jumpAt(island, trampoline, "near"), false, start);
      }
    }
    const points = this.#points;
    const inside = points.filter(({ kind }) => kind === NATIVE.POINT_INSIDE);
    const movesIn = new Map(inside.map(({ address, offset }) => [this.#live(address), advance(base, offset)]));
    const exits = this.#exits.map(({ label, to }) => ({ end: addressOf(label, base), to }));
    return { code: this.#code.link(base), patches, points, movesIn, exits };
  }

  #live(address: number): LiveAddress {
    return liveAddress(BigInt(address) + this.bias);
  }

  #emitTrampoline(region: Region): void {
    const code = this.#code;
    code.align(TRAMPOLINE_ALIGNMENT);
    this.#starts.set(region, code.bind());
    for (const [index, instruction] of instructionsOf(region).entries()) {
      const { address } = instruction;
      this.#addPoint(address, index === 0 ? NATIVE.POINT_FIRST : NATIVE.POINT_INSIDE, true);
      this.#emitHooks(instruction, NATIVE.POINT_HOOKED);
      const bytes = this.module.bytes(address, endOf(instruction));
      const loopStart = this.plan.loops.get(instruction);
      const redirect = loopStart && this.#afterCallHooks.get(loopStart);
      const jump = instruction.isPortable
        ? void code.data(bytes)
        : relocate(code, bytes, this.#live(address), redirect);
      if (jump) this.#addPoint(address, NATIVE.POINT_CALLING, false, jump.offset);
      if (leaves(instruction) || instruction.flow === "call") return code.emitDeferred();
    }
    const end = endOf(region.code.instructions[region.last]!);
    const next = region.code.instructions[region.last + 1];
    const isHooked = next !== undefined && this.#hooks.get(next)?.[0]?.region === region;
    this.#addPoint(end, isHooked ? NATIVE.POINT_FOLLOWING : NATIVE.POINT_EXIT, isHooked);
    if (isHooked) this.#emitHooks(next, NATIVE.POINT_FOLLOWING_HOOKED);
    const to = this.#live(end);
    code.jmp(to);
    this.#exits.push({ label: code.bind(), to });
    code.emitDeferred();
  }

  #addPoint(address: number, kind: number, isEntrance: boolean, offset = this.#code.size): void {
    this.#points.push({ offset, address, kind, isEntrance });
  }

  #emitHooks(instruction: Instruction, hookedKind: number): void {
    const hooks = this.#hooks.get(instruction);
    if (!hooks) return;
    const { address } = instruction;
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
      const afterCallHooks = stage === "call" && this.#afterCallHooks.get(instruction);
      if (afterCallHooks) this.#code.bind(afterCallHooks);
    }
  }
}
