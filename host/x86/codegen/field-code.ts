// Fills the fields of a record, in the layout of model/record-layout.ts.

import { NATIVE } from "../../generated/layout.js";
import { liveAddress, type LiveAddress, roundUp } from "../../model/address.js";
import type { Field, WalkField } from "../../model/probe.js";
import { layOut, STATUS_FAILED, STATUS_LENGTH_MASK, WORD } from "../../model/record-layout.js";
import { GENERAL_REGISTERS } from "../../model/registers.js";
import { EVENT_PC, plus, register, splitOffset } from "../../model/term.js";
import { readsSeveralPointers } from "../frame-access.js";
import { Label, loadInto } from "./assembler.js";
import {
  type Argument,
  type Failure,
  type HitFrame,
  IN_RAX,
  RECORD_REGISTER,
  ROOM_REGISTER,
  TAIL_REGISTER,
} from "./hit-frame.js";
import { type EmitFields, walkerRoutine } from "./item-code.js";
import { accumulator, at, type Bits, eax, edx, type Memory, rax, rcx, rdx, rsp } from "./operands.js";
import { TermCode } from "./term-code.js";
import { callWalk } from "./walk-code.js";

const COPY_SIZES = [8, 4, 2, 1];

const emitItemFields: EmitFields = (frame, terms, fields, first) =>
  new FieldCode(frame, terms, liveAddress(NATIVE.NO_CODE)).emitAll(fields, 0, first);

export class FieldCode {
  constructor(
    readonly frame: HitFrame,
    readonly terms: TermCode,
    readonly pc: LiveAddress,
  ) {}

  /** The body starts `start` bytes into the record. The fields before `first` are filled already. */
  emitAll(fields: readonly Field[], start: number, first = 0): void {
    const emit = (): void => this.#emitEach(fields, start, first);
    if (readsSeveralPointers(fields, this.terms.site.frameAddress)) this.frame.askingOnceWhetherMayFault(emit);
    else emit();
  }

  #emitEach(fields: readonly Field[], start: number, first: number): void {
    const { offsets, fixedSize } = layOut(fields);
    for (let index = first; index < fields.length; index++) {
      const [field, offset] = [fields[index]!, start + offsets[index]!];
      if (field.kind !== "walk") {
        this.#emit(field, offset);
        continue;
      }
      const upToHere = layOut(fields.slice(0, index + 1));
      this.#walk(field, offset, start + fixedSize + upToHere.maxSize - upToHere.fixedSize);
    }
  }

  /** Both offsets are from the start of the record. */
  #walk({ walker, guard, arguments: given }: WalkField, offset: number, end: number): void {
    const { frame, terms } = this;
    const { code } = frame;
    const done = new Label();
    const failure = frame.failure(() => {
      code.mov(rax, STATUS_FAILED);
      code.mov(rdx, 0);
      code.jmp(done);
    });
    if (guard.op !== "constant") terms.goOnIf(guard, failure.label());
    const routine = walkerRoutine(frame, walker, given.length, emitItemFields);
    callWalk(frame, routine, terms, given, failure, () => code.lea(ROOM_REGISTER, at(RECORD_REGISTER, end)));
    code.bind(done);
    code.mov(at(RECORD_REGISTER, offset), rdx);
    code.mov(at(RECORD_REGISTER, offset + WORD), rax);
  }

  /** `offset` is from the start of the record. */
  #emit(field: Exclude<Field, WalkField>, offset: number): void {
    const { code } = this.frame;
    const first = at(RECORD_REGISTER, offset);
    const status = field.kind === "stack" ? first : at(RECORD_REGISTER, offset + WORD);
    const done = new Label();
    const failure = this.frame.failure(() => {
      code.mov(first, 0);
      if (field.kind !== "word") code.mov(status, STATUS_FAILED);
      code.jmp(done);
    });

    if (field.kind !== "stack") {
      this.terms.emit(field.kind === "word" || field.kind === "result" ? field.term : field.address, failure);
      code.mov(first, rax);
    }
    if (field.kind !== "word") {
      this.#capture(field, first, failure);
      code.mov(status, rax);
    }
    if (field.kind === "span" || field.kind === "text" || field.kind === "stack") this.#advanceTail();
    code.bind(done);
    this.terms.noteRecorded(field, offset);
  }

  /** At the tail: the status of a `stack` field, and then its return addresses. */
  emitStackInTail(limit: number): void {
    const { code } = this.frame;
    const done = new Label();
    const status = at(TAIL_REGISTER, -WORD);
    code.add(TAIL_REGISTER, WORD);
    this.#stack(
      limit,
      this.frame.failure(() => {
        code.mov(status, STATUS_FAILED);
        code.jmp(done);
      }),
    );
    code.mov(status, rax);
    this.#advanceTail();
    code.bind(done);
  }

  /** Starts with the field's first word in rax, and leaves its status there. */
  #capture(field: Exclude<Field, { kind: "word" | "walk" }>, first: Memory, failure: Failure): void {
    const { frame } = this;
    const { code } = frame;
    switch (field.kind) {
      case "result":
        return code.mov(eax, 0);
      case "block": {
        const data = at(RECORD_REGISTER, first.offset + 2 * WORD);
        const routine = field.size > 0 && field.size % WORD === 0 ? "capture_words_directly" : "capture_bytes_directly";
        return this.terms.readFrameOrElse(
          field.address,
          field.size,
          () => this.#copy(data, field.size),
          () => frame.call(routine, frame.addressOf(data), IN_RAX, field.size, frame.mayFault),
        );
      }
      case "span":
      case "text": {
        const length = (): void => {
          if (field.kind === "span") this.terms.emit(field.length, failure);
          code.mov(field.kind === "span" ? rcx : rax, field.limit);
          if (field.kind === "span") this.#takeLesser();
          this.#keepWithinRoom();
        };
        const routine = field.kind === "span" ? "capture_bytes_directly" : "capture_text_directly";
        const isFixed = field.kind === "text" && !frame.isInWalk;
        return frame.call(routine, TAIL_REGISTER, first, isFixed ? field.limit : length, frame.mayFault);
      }
      case "stack":
        return this.#stack(field.limit, failure);
    }
  }

  /** Of rax and rcx, into rax. */
  #takeLesser(): void {
    this.frame.code.cmp(rax, rcx);
    this.frame.code.emit("Cmova_r64_rm64", rax, rcx);
  }

  /** Within an item, cuts the length in rax to the room that the walk has left. */
  #keepWithinRoom(): void {
    const { code, isInWalk } = this.frame;
    if (!isInWalk) return;
    code.mov(rcx, ROOM_REGISTER);
    code.sub(rcx, TAIL_REGISTER);
    this.#takeLesser();
  }

  /** From the address in rax. */
  #copy(to: Memory, size: number): void {
    const { code } = this.frame;
    code.mov(rdx, rax);
    if (size % WORD !== 0) code.mov(at(RECORD_REGISTER, to.offset + roundUp(size, WORD) - WORD), 0);
    for (let done = 0; done < size;) {
      const step = COPY_SIZES.find((step) => done + step <= size)!;
      loadInto(code, at(rdx, done), step);
      code.mov(at(RECORD_REGISTER, to.offset + done, (step * 8) as Bits), accumulator(step));
      done += step;
    }
    code.mov(eax, size);
  }

  #stack(limit: number, failure: Failure): void {
    const { frame } = this;
    const { isGo, hasVaryingPc, isDeferred, frameAddress } = this.terms.site;
    if (isGo) {
      // A signal probe does not know its frame, and takes the function to have saved its frame pointer.
      const frameTop = frameAddress.op === "missing" && hasVaryingPc ? plus(register("rbp"), 2 * WORD) : frameAddress;
      const [top, framePointer] = [frameTop, register("rbp")].map((term) => this.terms.emitter(term, failure));
      return frame.call("capture_frame_chain", TAIL_REGISTER, limit, top!, framePointer!);
    }
    // The walk's code is written after that of later fields, and must not take a term from those.
    const terms = new TermCode(frame, this.terms.site);
    // Unwind data may still look for registers where they were popped from, and a callee has written there since.
    const pc = hasVaryingPc ? terms.emitter(EVENT_PC, failure) : isDeferred ? NATIVE.NO_CODE : this.pc;
    const done = new Label();
    const isNew = frame.aside(() => {
      this.#walkStack(terms, limit, pc, failure);
      frame.code.jmp(done);
    });
    const stackPointer = terms.emitter(register("rsp"), failure);
    const framePointer = hasVaryingPc ? terms.emitter(register("rbp"), failure) : frame.original("rbp");
    frame.call("recall_stack", TAIL_REGISTER, limit, pc, framePointer, stackPointer);
    frame.code.test(edx, edx);
    frame.code.jumpIf("e", isNew);
    frame.code.bind(done);
  }

  #walkStack(terms: TermCode, limit: number, pc: Argument, failure: Failure): void {
    const { frame } = this;
    for (const name of GENERAL_REGISTERS.toReversed()) {
      terms.emit(register(name), failure);
      frame.push(rax);
    }
    frame.code.mov(rdx, rsp);
    const registers = (): void => frame.code.mov(rax, rdx);
    const { base, offset } = splitOffset(terms.site.frameAddress);
    const isAtCall = base?.op === "register" && base.register === "rsp" && offset === BigInt(WORD);
    frame.call("walk_stack", TAIL_REGISTER, limit, registers, pc, Number(isAtCall));
    frame.reserve(-GENERAL_REGISTERS.length * WORD);
  }

  /** By the length in the status in rax, rounded up to a word. */
  #advanceTail(): void {
    const { code } = this.frame;
    code.add(eax, WORD - 1);
    code.and(eax, STATUS_LENGTH_MASK & -WORD);
    code.add(TAIL_REGISTER, rax);
  }
}
