// Compiles terms. Each leaves its value in rax, may lose rcx and rdx, and leaves the stack as it found it.

import { NATIVE, TABLES, WRITER } from "../../generated/layout.js";
import { advance, PAGE_SIZE } from "../../model/address.js";
import type { RuntimeSymbol } from "../../model/plan.js";
import type { Field } from "../../model/probe.js";
import { STATUS_FAILED, STATUS_LENGTH_MASK, WORD } from "../../model/record-layout.js";
import { RED_ZONE } from "../../model/registers.js";
import {
  isPerThread,
  operands,
  register,
  splitOffset,
  subterms,
  type Term,
  TermNumbering,
  type Text,
} from "../../model/term.js";
import { frameAccess, LARGEST_FRAME } from "../frame-access.js";
import { type Assembler, Label, loadInto } from "./assembler.js";
import { emitCallPart, emitDurationComparison, emitKeptWord, emitRunningTime, type EndingCall } from "./call-terms.js";
import {
  type Argument,
  type Emitter,
  type Failure,
  type HitFrame,
  IN_RAX,
  MEMORY_REGISTER,
  OWNER,
  RECORD_REGISTER,
  WRITER_REGISTER,
} from "./hit-frame.js";
import { at, eax, edx, fitsInt32, type Memory, rax, rcx, rdx, type Register, rsi } from "./operands.js";
import {
  type Comparator,
  type Comparison,
  COMPARISONS,
  isComparator,
  emitBinary,
  emitTruth,
  emitUnary,
  takesImmediate,
} from "./operators.js";
import { emitRegister, emitVector, emitX87 } from "./register-terms.js";
import { emitRunTime, emitTime } from "./time.js";
import { emitSearch, IN_ROUTINE, type TermsWith } from "./walk-code.js";

const SEARCH_ROUTINES = {
  startsWith: "text_starts_with",
  endsWith: "text_ends_with",
  contains: "text_contains",
  address: "find_text",
} as const;

const POLL_ROUTINES = {
  begin: "begin_poll",
  future: "polled_future",
  end: "end_poll",
  running: "running_ticks",
  enter: "enter_coroutine",
  leave: "leave_coroutine",
  current: "current_coroutine",
} as const;

export interface SiteContext {
  readonly frameAddress: Term;
  readonly isGo?: boolean;
  /** The word by which its records name their task, where that is not their thread. */
  readonly taskWord?: Term | undefined;
  /** The code is a signal probe's, with the registers in a signal's context at rdi, and the event at rsi. */
  readonly hasVaryingPc?: boolean;
  /** At a return. */
  readonly call?: EndingCall;
  /** At a return that is a jump: the hit is when the callee returns. */
  readonly isDeferred?: boolean;
  /** The slot in which the function's entry keeps this register. Undefined where it could not be patched. */
  entrySlot(value: Term): number | undefined;
  /** Within a walk: where each variable is. */
  readonly variable?: (index: number) => Memory;
}

type Binary = Extract<Term, { op: "binary" }>;

const LARGEST_SIGNED_BYTE = 127;

export function immediateOf(term: Term): number | undefined {
  return term.op === "constant" && fitsInt32(term.value) ? Number(BigInt.asIntN(32, term.value)) : undefined;
}

export const termsWith: TermsWith = (frame, variable) => new TermCode(frame, { ...IN_ROUTINE, variable });

/** Into a register other than rdx, which is lost. The thread's writer has its memory already. */
export function emitThreadMemory({ code, surroundings }: HitFrame, to: Register): void {
  code.mov(edx, at(WRITER_REGISTER, WRITER.memory, 32));
  code.mov(to, advance(surroundings.tables, TABLES.size));
  code.add(to, rdx);
}

export class TermCode {
  readonly #frame: HitFrame;
  readonly #code: Assembler;
  readonly site: SiteContext;
  readonly #numbering = new TermNumbering();
  /** Offsets are from the start of the record. */
  readonly #recordedWords = new Map<number, { offset: number; canFail: boolean }>();
  readonly #recordedBlocks = new Map<number, { offset: number; start: bigint; size: number }[]>();

  /** `isInStatement` says that the memory register is set. */
  constructor(
    frame: HitFrame,
    site: SiteContext,
    private readonly isInStatement = false,
  ) {
    this.#frame = frame;
    this.#code = frame.code;
    this.site = site;
  }

  /** From now on, what this field holds is taken from the record. */
  noteRecorded(field: Field, offset: number): void {
    if (field.kind === "word" || field.kind === "result") {
      this.#recordedWords.set(this.#numbering.of(field.term), { offset, canFail: field.kind === "result" });
    } else if (field.kind === "block") {
      const { key, start } = this.#split(field.address);
      this.#recordedBlocks.set(key, [...(this.#recordedBlocks.get(key) ?? []), { offset, start, size: field.size }]);
    }
  }

  emitter(term: Term, failure: Failure): Emitter {
    return () => this.emit(term, failure);
  }

  /** The address and the id of the hit's task, as `swap_goroutine_variables` takes them. */
  taskArguments(failure: Failure): Argument[] {
    const { taskWord } = this.site;
    if (!taskWord) return [0, 0];
    const isGoroutine = [...subterms([taskWord])].some(({ op }) => op === "goroutine");
    const address: Term = isGoroutine ? { op: "goroutine", offset: NATIVE.GOROUTINE_SELF } : taskWord;
    return [address, taskWord].map((it) => this.emitter(it, failure));
  }

  /** Goes to `otherwise` where the term is zero or fails. */
  goOnIf(term: Term, otherwise: Label): void {
    this.jumpIf(
      term,
      false,
      otherwise,
      this.#frame.failure(() => this.#code.jmp(otherwise)),
    );
  }

  /** Jumps where the term's truth is `isTrue`. */
  jumpIf(term: Term, isTrue: boolean, target: Label, failure: Failure): void {
    if (term.op === "binary" && isComparator(term.operator) && !this.#recordedWords.has(this.#numbering.of(term))) {
      if (term.operator === "equal" && immediateOf(term.right) === 0)
        return this.jumpIf(term.left, !isTrue, target, failure);
      const { holds, fails } = this.#compare(term.operator, term, failure);
      return this.#code.jumpIf(isTrue ? holds : fails, target);
    }
    this.emit(term, failure);
    this.#code.test(rax, rax);
    this.#code.jumpIf(isTrue ? "ne" : "e", target);
  }

  /** A call's parameter. What needs no code is not put through rax and the stack. */
  argument(term: Term, failure: Failure): Argument {
    if (term.op === "constant") return term.value;
    return term.op === "local" && this.isInStatement ? at(MEMORY_REGISTER, term.offset) : this.emitter(term, failure);
  }

  emit(term: Term, failure: Failure): void {
    const code = this.#code;
    const { call, hasVaryingPc = false } = this.site;
    const recorded = this.#recordedWords.get(this.#numbering.of(term));
    if (recorded && term.op !== "register") {
      if (recorded.canFail) this.#failIfFlagged(at(RECORD_REGISTER, recorded.offset + WORD, 32), failure);
      return code.mov(rax, at(RECORD_REGISTER, recorded.offset));
    }
    switch (term.op) {
      case "constant":
        return code.mov(rax, term.value);
      case "register":
        return emitRegister(this.#frame, hasVaryingPc, term.register);
      case "vector":
        return emitVector(this.#frame, hasVaryingPc, term, failure);
      case "x87":
        return emitX87(this.#frame, hasVaryingPc, term);
      case "load":
        return this.#load(term.address, term.size, failure);
      case "unary":
        this.emit(term.operand, failure);
        return emitUnary(this.#frame, term.operator);
      case "binary":
        return this.#binary(term, failure);
      case "select":
        return this.#select(term, failure);
      case "missing":
        return this.#frame.fail(failure);
      case "loadBias":
        throw new TypeError("a plan is relocated before its code is generated");
      case "threadId":
        code.mov(eax, OWNER);
        return code.and(eax, ~NATIVE.WRITER_BUSY);
      case "goroutine":
        return this.#goroutineWord(term.offset, failure);
      case "event":
        return code.mov(rax, at(rsi, term.offset));
      case "processor":
        return this.#frame.call("read_processor");
      case "threadTime":
        return this.#frame.call("read_thread_time");
      case "runTime":
        return emitRunTime(this.#frame);
      case "snapshotTime":
        return this.#frame.fail(failure);
      case "time":
        return emitTime(this.#frame, this.#threadMemory());
      case "local":
        return code.mov(rax, at(this.#threadMemory(), term.offset));
      case "threadMemory":
        return code.mov(rax, this.#threadMemory());
      case "call":
        return emitCallPart(this.#frame, call, term.part, failure);
      case "poll":
        this.#frame.call(POLL_ROUTINES[term.part], ...term.operands.map((it) => this.emitter(it, failure)));
        this.#failUnlessOk(failure);
        return term.part === "running" ? emitRunningTime(this.#frame, call, failure) : undefined;
      case "atEntry":
        return call ? this.#fromEntryProbe(call, term.value, failure) : this.#atEntry(term.value, failure);
      case "state":
        return isPerThread(term.name) ? this.#threadState(term, failure) : this.#state(term, failure);
      case "variable":
        return code.mov(rax, this.site.variable!(term.index));
      case "search":
        emitSearch(this.#frame, term, this, termsWith, failure);
        return this.#failUnlessOk(failure);
      case "compareText":
        return this.#onTexts(term.ignoresCase ? "compare_caseless" : "compare_text", [term.left, term.right], failure);
      case "matchText":
        return this.#onTexts("text_matches", [term.text, { kind: "literal", bytes: term.glob }], failure);
      case "demangled":
        return this.#frame.call("demangle_type", this.emitter(term.name, failure));
      case "exceptionMessage":
        return this.#frame.call("find_exception_message", ...operands(term).map((it) => this.emitter(it, failure)));
      case "textLength":
        return this.#onTexts("measure_text", [term.text], failure);
      case "searchText":
        return this.#onTexts(SEARCH_ROUTINES[term.search], [term.text, term.part], failure);
    }
  }

  /**
   * With an address in rax: runs `direct` where `size` bytes there are in the site's frame, and `checked` elsewhere.
   * rax is intact for both.
   */
  readFrameOrElse(address: Term, size: number, direct: () => void, checked: () => void): void {
    const code = this.#code;
    const access = this.site.hasVaryingPc ? "no" : frameAccess(address, size, this.site.frameAddress);
    if (access === "certain") return direct();
    if (access === "no") return checked();

    const done = new Label();
    const outside = this.#frame.aside(() => {
      checked();
      code.jmp(done);
    });
    this.#frame.loadProgramStack(rcx, -RED_ZONE);
    code.mov(rdx, rax);
    code.sub(rdx, rcx);
    code.cmp(rdx, LARGEST_FRAME);
    code.jumpIf("a", outside);
    // Arguments on the stack lie just above the frame, mostly in the page that holds the return address.
    code.mov(rdx, rax);
    this.#registerPlusOffset(this.site.frameAddress, -1);
    code.or(rax, PAGE_SIZE - 1);
    code.lea(rcx, at(rdx, size - 1));
    code.cmp(rcx, rax);
    code.mov(rax, rdx);
    code.jumpIf("a", outside);
    direct();
    code.bind(done);
  }

  #threadMemory(): Register {
    if (this.isInStatement) return MEMORY_REGISTER;
    emitThreadMemory(this.#frame, rcx);
    return rcx;
  }

  #registerPlusOffset(term: Term, more: number): void {
    const { base, offset } = splitOffset(term);
    if (base?.op !== "register") throw new TypeError("a frame that is read directly has its address in a register");
    emitRegister(this.#frame, false, base.register);
    this.#code.add(rax, Number(offset) + more);
  }

  #split(address: Term): { key: number; start: bigint } {
    const { base, offset } = splitOffset(address);
    return { key: base ? this.#numbering.of(base) : -1, start: offset };
  }

  #failIfFlagged(status: Memory, failure: Failure): void {
    this.#code.test(status, STATUS_FAILED);
    this.#frame.failIf("ne", failure);
  }

  #failUnlessOk(failure: Failure): void {
    this.#code.test(edx, edx);
    this.#frame.failIf("e", failure);
  }

  #load(address: Term, size: number, failure: Failure): void {
    const code = this.#code;
    const { key, start } = this.#split(address);
    const block = this.#recordedBlocks
      .get(key)
      ?.find((block) => start >= block.start && start + BigInt(size) <= block.start + BigInt(block.size));
    if (block) {
      // A field that failed has a length of zero.
      const within = Number(start - block.start);
      if (block.size <= LARGEST_SIGNED_BYTE) {
        code.cmp(at(RECORD_REGISTER, block.offset + WORD, 8), within + size);
      } else {
        code.mov(eax, at(RECORD_REGISTER, block.offset + WORD, 32));
        code.and(eax, STATUS_LENGTH_MASK);
        code.cmp(eax, within + size);
      }
      this.#frame.failIf("b", failure);
      return loadInto(code, at(RECORD_REGISTER, block.offset + 2 * WORD + within), size);
    }
    this.emit(address, failure);
    this.readFrameOrElse(
      address,
      size,
      () => loadInto(code, at(rax), size),
      () => {
        this.#frame.call("read_word_directly", IN_RAX, size, this.#frame.mayFault);
        this.#failUnlessOk(failure);
      },
    );
  }

  #binary(term: Binary, failure: Failure): void {
    if (isComparator(term.operator)) return emitTruth(this.#code, this.#compare(term.operator, term, failure).holds);
    const immediate = takesImmediate(term.operator) ? immediateOf(term.right) : undefined;
    if (immediate === undefined) this.#operands(term.left, term.right, failure, term.operator === "add");
    else this.emit(term.left, failure);
    emitBinary(this.#frame, term.operator, failure, immediate);
  }

  /** Sets the flags, and says how to read them. */
  #compare(operator: Comparator, { left, right }: Binary, failure: Failure): Comparison {
    const ofDuration =
      operator === "lessSigned" && this.site.call && emitDurationComparison(this.#frame, left, right, failure);
    if (ofDuration) return ofDuration;
    const [inOrder, reversed] = COMPARISONS[operator];
    const isReversed = immediateOf(right) === undefined && immediateOf(left) !== undefined;
    const immediate = immediateOf(isReversed ? left : right);
    if (immediate === undefined) this.#operands(left, right, failure);
    else this.emit(isReversed ? right : left, failure);
    this.#code.cmp(rax, immediate ?? rcx);
    return isReversed ? reversed : inOrder;
  }

  /** Leaves `left` in rax and `right` in rcx, or where it `commutes` perhaps the other way round. */
  #operands(left: Term, right: Term, failure: Failure, commutes = false): void {
    if (left.op === "constant") {
      this.emit(right, failure);
      this.#code.mov(rcx, rax);
      return this.#code.mov(rax, left.value);
    }
    this.emit(left, failure);
    if (right.op === "constant") return this.#code.mov(rcx, right.value);
    if (right.op === "local") return this.#code.mov(rcx, at(this.#threadMemory(), right.offset));
    if (right.op === "register" || right.op === "goroutine") {
      this.#code.mov(rcx, rax);
      this.emit(right, failure);
      return commutes ? undefined : this.#code.emit("Xchg_rm64_r64", rcx, rax);
    }
    this.#frame.push(rax);
    this.emit(right, failure);
    this.#code.mov(rcx, rax);
    this.#frame.pop(rax);
  }

  /** It keeps rcx. */
  #goroutineWord(offset: number, failure: Failure): void {
    const frame = this.#frame;
    const { code, knownGoroutine } = frame;
    const registers = [register("r14"), register("rsp")].map((it) => this.emitter(it, failure));
    const askRuntime = (): void => {
      frame.push(rcx);
      frame.call("read_goroutine", ...registers, offset);
      frame.pop(rcx);
    };
    if (!knownGoroutine) return askRuntime();
    const done = new Label();
    const unknown = frame.aside(() => {
      askRuntime();
      code.jmp(done);
    });
    this.emit(register("r14"), failure);
    code.cmp(rax, knownGoroutine);
    code.jumpIf("ne", unknown);
    code.mov(rax, at(rax, offset));
    code.bind(done);
  }

  #select({ condition, then, otherwise }: Extract<Term, { op: "select" }>, failure: Failure): void {
    const code = this.#code;
    const isZero = new Label();
    const done = new Label();
    if (then.op === "missing") {
      const fails = this.#frame.aside(() => this.#frame.fail(failure));
      this.jumpIf(condition, true, fails, failure);
    } else if (this.#numbering.of(then) === this.#numbering.of(condition)) {
      this.emit(condition, failure);
      code.test(rax, rax);
      code.jumpIf("ne", done);
    } else {
      this.jumpIf(condition, false, isZero, failure);
      this.emit(then, failure);
      code.jmp(done);
    }
    code.bind(isZero);
    this.emit(otherwise, failure);
    code.bind(done);
  }

  #fromEntryProbe(call: EndingCall, value: Term, failure: Failure): void {
    const number = this.#numbering.of(value);
    const index = call.words.findIndex((field) => "term" in field && this.#numbering.of(field.term) === number);
    if (index >= 0) emitKeptWord(this.#frame, call, index, failure);
    else if (value.op === "constant") this.emit(value, failure);
    else this.#frame.fail(failure);
  }

  #threadState({ name, update }: Extract<Term, { op: "state" }>, failure: Failure): void {
    const frame = this.#frame;
    frame.call(
      "update_thread_variable",
      WRITER_REGISTER,
      frame.surroundings.stateVariable(name),
      update ? this.emitter(update.operand, failure) : 0,
      Number(update?.kind !== "set"),
      ...this.taskArguments(failure),
    );
    this.#failUnlessOk(failure);
  }

  #atEntry(value: Term, failure: Failure): void {
    const slot = this.site.entrySlot(value);
    if (slot === undefined) return this.#frame.fail(failure);
    this.#frame.call("recall_entry_value", this.emitter(this.site.frameAddress, failure), slot);
    this.#failUnlessOk(failure);
  }

  #state({ name, update }: Extract<Term, { op: "state" }>, failure: Failure): void {
    const code = this.#code;
    if (update) this.emit(update.operand, failure);
    code.mov(rdx, this.#frame.surroundings.stateVariable(name));
    if (!update) return code.mov(rax, at(rdx));
    if (update.kind === "set") return code.mov(at(rdx), rax);
    code.mov(rcx, rax);
    code.locked("Xadd_rm64_r64", at(rdx), rcx);
    code.add(rax, rcx);
  }

  #onTexts(routine: RuntimeSymbol, texts: readonly Text[], failure: Failure): void {
    this.#frame.call(routine, ...texts.flatMap((text) => this.#text(text, failure)));
    this.#failUnlessOk(failure);
  }

  /** An address, a length and flags, as `compare_text` takes them. */
  #text(text: Text, failure: Failure): Argument[] {
    if (text.kind === "memory") {
      const flags = text.terminated ? NATIVE.TEXT_TERMINATED : 0;
      return [this.emitter(text.address, failure), this.emitter(text.length, failure), flags];
    }
    const literal = this.#code.defer(() => this.#code.data(text.bytes));
    const address = (): void => this.#code.addressInRax(literal);
    return [address, text.length ? this.emitter(text.length, failure) : text.bytes.length, NATIVE.TEXT_LITERAL];
  }
}
