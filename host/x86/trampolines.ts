// Builds the trampolines of one module's plan, and the patches that lead to them.

import { liveAddress, type LiveAddress } from "../model/address.js";
import { addressOf, Assembler, Label } from "./assembler.js";
import { endOf, type Instruction, leaves } from "./decode.js";
import { encode, encodeBranch } from "./encode.js";
import type { ModuleCode } from "./module-code.js";
import type { Plan } from "./plan.js";
import { instructionsOf, type Region, startOf } from "./regions.js";
import { relocate } from "./relocate.js";

/** At one instruction, hooks run in this order. `call` is skipped by the function's own loops. */
const STAGES = ["call", "instruction", "system-call"] as const;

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
  readonly leans: boolean;
}

export interface LinkedTrampolines {
  readonly code: Uint8Array;
  readonly patches: readonly Patch[];
  /** From each trap to its trampoline. */
  readonly traps: ReadonlyMap<LiveAddress, LiveAddress>;
  /** From each displaced instruction that may fault to its own place. `isFirst` says that a patch starts there. */
  readonly faults: readonly { readonly from: LiveAddress; readonly to: LiveAddress; readonly isFirst: boolean }[];
  /** Where a thread goes on that stands at one of these addresses when the patches are placed. */
  readonly movesIn: ReadonlyMap<LiveAddress, LiveAddress>;
  /** The same, for when they are undone. */
  readonly movesOut: ReadonlyMap<LiveAddress, LiveAddress>;
  /** From where each displaced instruction's code begins, and from each island, to the program's address. */
  origins(): { readonly from: LiveAddress; readonly to: LiveAddress }[];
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
  readonly #faults: { label: Label; address: number; isFirst: boolean }[] = [];
  readonly #exits: { label: Label; to: LiveAddress }[] = [];
  /** Where the code that follows the last displaced instruction begins, and the address of that instruction's end. */
  readonly #ends: { label: Label; address: number }[] = [];
  readonly #resumptions = new Map<Instruction, Label>();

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
    const traps = new Map<LiveAddress, LiveAddress>();
    const movesOut = new Map<LiveAddress, LiveAddress>();
    const patch = (address: number, replacement: Uint8Array, leans: boolean): void => {
      const original = this.module.bytes(address, address + replacement.length);
      patches.push({ address: this.#live(address), original, replacement, leans });
    };

    for (const [region, label] of this.#starts) {
      const { way } = region;
      const start = this.#live(startOf(region));
      const trampoline = addressOf(label, base);
      if (way.kind === "jump") {
        patch(startOf(region), jumpAt(start, trampoline, "near"), false);
      } else if (way.kind === "trap") {
        patch(startOf(region), encode("Int3", []), true);
        traps.set(start, trampoline);
      } else {
        const island = this.#live(way.island);
        patch(startOf(region), jumpAt(start, island, "short"), true);
        patch(way.island, jumpAt(island, trampoline, "near"), false);
        movesOut.set(island, start);
      }
    }
    const movesIn = new Map(
      Array.from(this.#resumptions, ([{ address }, label]) => [this.#live(address), addressOf(label, base)]),
    );
    const faults = this.#faults.map(({ label, address, isFirst }) => ({
      from: addressOf(label, base),
      to: this.#live(address),
      isFirst,
    }));
    const exits = this.#exits.map(({ label, to }) => ({ end: addressOf(label, base), to }));
    const origins = (): ReturnType<LinkedTrampolines["origins"]> => [
      ...Array.from(movesOut, ([from, to]) => ({ from, to })),
      ...this.#beginnings().map(({ label, address }) => ({ from: addressOf(label, base), to: this.#live(address) })),
    ];
    return { code: this.#code.link(base), patches, traps, faults, movesIn, movesOut, exits, origins };
  }

  #beginnings(): { label: Label; address: number }[] {
    return [
      ...Array.from(this.#starts, ([region, label]) => ({ label, address: startOf(region) })),
      ...Array.from([...this.#resumptions, ...this.#afterCallHooks], ([{ address }, label]) => ({ label, address })),
      ...this.#ends,
    ];
  }

  #live(address: number): LiveAddress {
    return liveAddress(BigInt(address) + this.bias);
  }

  #emitTrampoline(region: Region): void {
    const code = this.#code;
    code.align(TRAMPOLINE_ALIGNMENT);
    this.#starts.set(region, code.bind());
    for (const [index, instruction] of instructionsOf(region).entries()) {
      if (index > 0) this.#resumptions.set(instruction, code.bind());
      this.#emitHooks(instruction);
      const bytes = this.module.bytes(instruction.address, endOf(instruction));
      if (instruction.mayFault && instruction.flow !== "call") {
        this.#faults.push({ label: code.bind(), address: instruction.address, isFirst: index === 0 });
      }
      const loopStart = this.plan.loops.get(instruction);
      if (instruction.isPortable) code.data(bytes);
      else relocate(code, bytes, this.#live(instruction.address), loopStart && this.#afterCallHooks.get(loopStart));
      if (leaves(instruction) || instruction.flow === "call") return code.emitDeferred();
    }

    const last = region.code.instructions[region.last]!;
    const next = region.code.instructions[region.last + 1];
    this.#ends.push({ label: code.bind(), address: endOf(last) });
    if (next && this.#isHookedFrom(region, next)) this.#emitHooks(next);
    const to = this.#live(endOf(last));
    code.jmp(to);
    this.#exits.push({ label: code.bind(), to });
    code.emitDeferred();
  }

  #isHookedFrom(region: Region, instruction: Instruction): boolean {
    return this.#hooks.get(instruction)?.[0]?.region === region;
  }

  #emitHooks(instruction: Instruction): void {
    const hooks = this.#hooks.get(instruction);
    if (!hooks) return;
    for (const stage of STAGES) {
      for (const hook of hooks) {
        if (hook.stage !== stage) continue;
        // A thread that stands at the `syscall` itself has passed the patch, and would go unguarded.
        if (stage === "system-call") this.#resumptions.set(instruction, this.#code.bind());
        hook.emit(this.#code);
      }
      const afterCallHooks = stage === "call" && this.#afterCallHooks.get(instruction);
      if (afterCallHooks) this.#code.bind(afterCallHooks);
    }
  }
}
