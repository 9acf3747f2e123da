// The stack on which a hit runs. A trampoline comes to it with no register to spare, so it first puts rax and the flags
// aside. native/runtime/threads.c has the other end.

import { HIT_STACK, NATIVE } from "../../generated/layout.js";
import type { LiveAddress } from "../../model/address.js";
import { cached, once } from "../../model/memo.js";
import type { ThreadScratch } from "../../model/plan.js";
import { WORD } from "../../model/record-layout.js";
import { RED_ZONE } from "../../model/registers.js";
import { assemble, type Assembler, Label } from "./assembler.js";
import { encode, encodeBranch } from "./encode.js";
import { al, at, ax, eax, type Memory, rax, type Register, RELATIVE, rsp, threadLocal } from "./operands.js";

/** Adding this to the result of `seto` overflows exactly when that was 1. */
const RESTORES_OVERFLOW = 0x7f;
const KEY_BITS = 32;
const ENTRY_SIZE_BITS = Math.log2(WORD);

export interface Entering {
  /** Where the thread can have no stack, the runtime then leads the goroutine itself. */
  readonly isResumption?: boolean;
  /** Leaves what rsp was in rax, if the stack has a `savedRsp`. A load of that would wait for the stack to be found. */
  readonly needsRsp?: boolean;
}

/** `depth` is how many bytes have been pushed since `enter`. */
export interface HitStack {
  /** Goes to `skipped` where the thread can have no stack. */
  enter(code: Assembler, skipped: Label, entering?: Entering): void;
  /** With nothing pushed. Of all the ways out of one `enter`, one binds its `skipped`. */
  leave(code: Assembler, skipped?: Label): void;
  savedRax(depth: number): Memory;
  savedFlags(depth: number): Memory;
  /** The goroutine that the runtime last checked on this thread. */
  readonly knownGoroutine?: ((depth: number) => Memory) | undefined;
  /** Sets the register to what rsp was at the site, plus `offset`. It keeps the flags. */
  loadProgramStack(code: Assembler, to: Register, depth: number, offset: number): void;
  readonly savedRsp?: ((depth: number) => Memory) | undefined;
}

function takeFlags(code: Assembler): void {
  code.emit("Lahf");
  code.emit("Seto_rm8", al);
}

/** rax is lost. */
export function restoreFlags(code: Assembler, saved: Memory): void {
  code.emit("Movzx_r32_rm16", eax, saved);
  code.add(al, RESTORES_OVERFLOW);
  code.emit("Sahf");
}

const SAVED_SIZE = 2 * WORD;

/** For signal handlers, which have a stack of ours already, and where the signal guard is out. */
export const PRESENT_STACK: HitStack = {
  enter(code) {
    // A leaf function may keep live data in the 128 bytes under rsp.
    code.lea(rsp, at(rsp, -RED_ZONE));
    code.push(rax);
    takeFlags(code);
    code.push(rax);
  },
  leave(code) {
    restoreFlags(code, this.savedFlags(0));
    code.mov(rax, this.savedRax(0));
    code.lea(rsp, at(rsp, SAVED_SIZE + RED_ZONE));
  },
  savedRax: (depth) => at(rsp, depth + WORD),
  savedFlags: (depth) => at(rsp, depth, 16),
  loadProgramStack: (code, to, depth, offset) => code.lea(to, at(rsp, depth + SAVED_SIZE + RED_ZONE + offset)),
};

/** A run whose code comes from the cache never loads the encoder. */
const assembledOnce = (emit: (code: Assembler) => void): (() => Uint8Array) => once(() => assemble(emit));

const KEY = threadLocal(NATIVE.STACK_KEY_OFFSET, 32);
const HASH_KEY = assembledOnce((code) => {
  code.emit("Imul_r32_rm32_imm32", eax, KEY, NATIVE.STACK_KEY_SPREAD);
  code.emit("Shr_rm32_imm8", eax, KEY_BITS - NATIVE.STACK_CACHE_BITS);
  code.emit("Shl_rm32_imm8", eax, ENTRY_SIZE_BITS);
});
const COMPARE_KEY = assembledOnce((code) => {
  code.mov(rax, at(rax));
  code.cmp(eax, KEY);
});
const SAVE_RSP = assembledOnce((code) => {
  code.emit("Shr_rm64_imm8", rax, KEY_BITS);
  code.emit("Shl_rm64_imm8", rax, NATIVE.STACK_ALIGNMENT_BITS);
  code.mov(at(rax, NATIVE.STACK_TOP_OFFSET + HIT_STACK.program_stack), rsp);
});
const SWITCH_STACK = assembledOnce((code) => code.lea(rsp, at(rax, NATIVE.STACK_TOP_OFFSET)));
const EXCHANGE_STACKS = assembledOnce((code) => {
  code.lea(rax, at(rax, NATIVE.STACK_TOP_OFFSET));
  code.emit("Xchg_rm64_r64", rsp, rax);
});
const SWITCH_BACK = assembledOnce((code) => {
  const noSignal = new Label();
  code.cmp(at(rsp, HIT_STACK.must_trap, 8), 0);
  code.relative(encodeBranch("Je_rel8_64"), noSignal, 1);
  code.emit("Int3");
  code.bind(noSignal);
  code.mov(rsp, at(rsp, HIT_STACK.program_stack));
});

/** Each thread has a stack for its hits. The guard defers signals meanwhile, so one hit never interrupts another. */
export class ThreadStack implements HitStack {
  /** The runtime may be out of a displacement's reach, so each piece of code holds these two addresses once. */
  readonly #constants = new WeakMap<Assembler, { cache: Label; find: Label }>();
  readonly #park: Uint8Array;
  readonly #unpark: Uint8Array;

  constructor(
    private readonly scratch: ThreadScratch,
    private readonly cache: LiveAddress,
    private readonly find: LiveAddress,
  ) {
    this.#park = assemble((code) => {
      code.mov(this.savedRax(), rax);
      takeFlags(code);
      code.mov(this.savedFlags(), ax);
    });
    this.#unpark = assemble((code) => {
      restoreFlags(code, this.savedFlags());
      code.mov(rax, this.savedRax());
    });
  }

  enter(code: Assembler, skipped: Label, { isResumption, needsRsp }: Entering = {}): void {
    const { cache, find } = cached(this.#constants, code, () => this.#emitConstants(code));
    code.data(this.#park);
    const lookUp = code.bind();
    const missed = code.defer(() => {
      const back = new Label();
      code.addressInRax(back);
      if (isResumption) code.emit("Bts_rm64_imm8", rax, NATIVE.RESUMPTION_BIT);
      code.jmp(find);
      code.bind(back);
      code.jmp(lookUp);
      code.jmp(skipped);
    });
    code.data(HASH_KEY());
    code.relative(encode("Add_r64_rm64", [rax, RELATIVE]), cache);
    code.data(COMPARE_KEY());
    code.jumpIf("ne", missed);
    code.data(SAVE_RSP());
    code.data(needsRsp ? EXCHANGE_STACKS() : SWITCH_STACK());
  }

  leave(code: Assembler, skipped?: Label): void {
    code.data(SWITCH_BACK());
    if (skipped) code.bind(skipped);
    code.data(this.#unpark);
  }

  savedRax(): Memory {
    return threadLocal(this.scratch.rax, 64);
  }

  savedFlags(): Memory {
    return threadLocal(this.scratch.flags, 16);
  }

  readonly savedRsp = (depth: number): Memory => at(rsp, depth + HIT_STACK.program_stack);

  knownGoroutine(depth: number): Memory {
    return at(rsp, depth + HIT_STACK.goroutine);
  }

  loadProgramStack(code: Assembler, to: Register, depth: number, offset: number): void {
    code.mov(to, this.savedRsp(depth));
    if (offset !== 0) code.lea(to, at(to, offset));
  }

  #emitConstants(code: Assembler): { cache: Label; find: Label } {
    const target = code.deferWord(this.find);
    const cache = code.deferWord(this.cache);
    return { cache, find: code.defer(() => code.relative(encode("Jmp_rm64", [RELATIVE]), target)) };
  }
}
