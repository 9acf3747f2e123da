// Compiles a probe's statements. The routines that they call are beside native/runtime/tables.c.

import { TABLES, WRITER } from "../../generated/layout.js";
import { advance } from "../../model/address.js";
import { HALF_RANGE, WORD } from "../../model/record-layout.js";
import { type Key, sizeOfText, type Statement, type Statements, type TextValue } from "../../model/statement.js";
import type { Term } from "../../model/term.js";
import { termsIn } from "../frame-access.js";
import { emitAggregating } from "./aggregation-code.js";
import { type Assembler, Label } from "./assembler.js";
import { FieldCode } from "./field-code.js";
import {
  type Argument,
  type Emitter,
  type Failure,
  type HitFrame,
  MEMORY_REGISTER,
  TAIL_REGISTER,
  TICKS_REGISTER,
  WRITER_REGISTER,
} from "./hit-frame.js";
import type { ProbeAtSite } from "./hit.js";
import { al, at, eax, fitsInt32, type Memory, rax, rcx } from "./operands.js";
import { emitThreadMemory, TermCode } from "./term-code.js";
import { ticksOfHit } from "./time.js";

const own = (offset: number): Memory => at(MEMORY_REGISTER, offset);

function bytesOfLiteral(text: string): Uint8Array {
  const bytes = Buffer.alloc(sizeOfText(text.length));
  bytes.writeBigInt64LE(BigInt(text.length));
  bytes.write(text, WORD, "latin1");
  return bytes;
}

const firstWordOf = (aggregation: number, probe: number): bigint =>
  BigInt(aggregation) * BigInt(HALF_RANGE) + BigInt(probe);

/** Whatever the conditions. */
const readsText = (it: Statement): boolean =>
  it.kind === "readText" || (it.kind === "attempt" && it.body.some(readsText));

class StatementCode {
  readonly #code: Assembler;
  readonly #terms: TermCode;

  constructor(
    private readonly frame: HitFrame,
    private readonly probe: ProbeAtSite,
    private readonly statements: Statements,
  ) {
    this.#code = frame.code;
    this.#terms = new TermCode(frame, probe, true);
  }

  emitAll(list: readonly Statement[], failure: Failure): void {
    const emit = (): void => list.forEach((statement) => this.#emit(statement, failure));
    if (list.some(readsText)) this.frame.askingOnceWhetherMayFault(emit);
    else emit();
  }

  #emit(statement: Statement, failure: Failure): void {
    const { frame } = this;
    const code = this.#code;
    const { keyRoom, textLimit } = this.statements;
    switch (statement.kind) {
      case "set":
        return this.#store(own(statement.to), statement.term, failure);
      case "readText": {
        const [address, limit] = [statement.address, statement.limit].map((it) => this.#terms.argument(it, failure));
        frame.call("read_text", this.#addressOf(statement.to), address!, limit!, frame.mayFault);
        if (statement.isLenient) return;
        code.test(al, al);
        return frame.failIf("e", failure);
      }
      case "copyText":
        return frame.call("copy_text", this.#addressOf(statement.to), this.#addressOf(statement.from), textLimit);
      case "compareTexts":
        frame.call("compare_text_values", this.#addressOf(statement.left), this.#addressOf(statement.right), textLimit);
        return code.mov(own(statement.to), rax);
      case "lookUp":
      case "update": {
        const [routine, place] =
          statement.kind === "lookUp"
            ? (["look_up_variable", statement.to] as const)
            : (["update_variable", statement.from] as const);
        const words = this.#emitKey(statement.key, failure, () => code.mov(eax, statement.key.number));
        if (words !== undefined) code.lea(TAIL_REGISTER, own(keyRoom + words * WORD));
        const key = this.#addressOf(keyRoom);
        return frame.call(
          routine,
          MEMORY_REGISTER,
          key,
          TAIL_REGISTER,
          this.#addressOf(place),
          statement.isText ? textLimit : 0,
        );
      }
      case "aggregate": {
        const { key, aggregator } = statement;
        const isLate = !frame.isRoutine && key.parts.every((part) => part.kind === "word");
        const first = isLate ? firstWordOf(key.number, this.probe.number) : undefined;
        const words = this.#emitKey(key, failure, isLate ? undefined : () => this.#withProbeNumber(key.number));
        const value = this.#terms.emitter(statement.value, failure);
        return emitAggregating(frame, { key: keyRoom, words, first, aggregator, value });
      }
      case "if":
        return this.#branch(statement, failure);
      case "attempt": {
        const done = new Label();
        const recover = (): void => {
          this.emitAll(statement.recovery, failure);
          code.jmp(done);
        };
        this.emitAll(statement.body, frame.failure(recover));
        return void code.bind(done);
      }
    }
  }

  #store(to: Memory, term: Term, failure: Failure): void {
    if (term.op === "constant" && fitsInt32(term.value)) return this.#code.mov(to, term.value);
    this.#terms.emit(term, failure);
    this.#code.mov(to, rax);
  }

  #branch({ condition, then, otherwise }: Extract<Statement, { kind: "if" }>, failure: Failure): void {
    const code = this.#code;
    const [isZero, done] = [new Label(), new Label()];
    this.#terms.jumpIf(condition, false, isZero, failure);
    this.emitAll(then, failure);
    if (otherwise.length > 0) code.jmp(done);
    code.bind(isZero);
    this.emitAll(otherwise, failure);
    code.bind(done);
  }

  #addressOf(place: TextValue): Argument {
    const code = this.#code;
    if (typeof place === "number") return this.frame.addressOf(own(place));
    return () => code.addressInRax(code.defer(() => code.data(bytesOfLiteral(place))));
  }

  /** The first word of an aggregation's key, into rax. */
  #withProbeNumber(number: number): void {
    if (!this.frame.isRoutine) return this.#code.mov(rax, firstWordOf(number, this.probe.number));
    this.frame.loadProbe();
    this.#code.mov(rcx, firstWordOf(number, 0));
    this.#code.or(rax, rcx);
  }

  /** Gives its length in words, or where that varies leaves its end in the tail register. `first` gives its first word. */
  #emitKey({ parts }: Key, failure: Failure, first: Emitter | undefined): number | undefined {
    const code = this.#code;
    const { keyRoom, textLimit } = this.statements;
    first?.();
    if (first) code.mov(own(keyRoom), rax);
    if (parts.every((part) => part.kind === "word")) {
      parts.forEach(({ term }, index) => this.#store(own(keyRoom + (1 + index) * WORD), term, failure));
      return 1 + parts.length;
    }
    code.lea(TAIL_REGISTER, own(keyRoom + WORD));
    for (const part of parts) {
      if (part.kind === "word") {
        this.#store(at(TAIL_REGISTER), part.term, failure);
        code.add(TAIL_REGISTER, WORD);
      } else if (part.kind === "text") {
        this.frame.call("copy_text", TAIL_REGISTER, this.#addressOf(part.text), textLimit);
        code.mov(TAIL_REGISTER, rax);
      } else {
        new FieldCode(this.frame, this.#terms, this.probe.pc).emitStackInTail(part.limit);
      }
    }
    return undefined;
  }
}

/**
 * With the thread's writer taken. `isStamped` says that the ticks register holds the time. The thread goes to
 * `withoutMemory` where there is no room for its memory.
 */
export function emitStatements(
  frame: HitFrame,
  probe: ProbeAtSite,
  isStamped: boolean,
  withoutMemory: () => void,
): void {
  const { code, surroundings } = frame;
  const statements = probe.program.statements!;
  const [isOwn, done] = [new Label(), new Label()];
  const claim = frame.aside(() => {
    frame.call("own_memory", WRITER_REGISTER);
    code.test(rax, rax);
    code.jumpIf("ne", isOwn);
    withoutMemory();
  });
  code.mov(rax, advance(surroundings.tables, TABLES.births));
  code.mov(eax, at(rax, 0, 32));
  code.cmp(at(WRITER_REGISTER, WRITER.births, 32), eax);
  code.jumpIf("ne", claim);
  code.bind(isOwn);
  emitThreadMemory(frame, MEMORY_REGISTER);
  if ([...termsIn(probe.program)].some(({ op }) => op === "time"))
    code.mov(ticksOfHit(MEMORY_REGISTER), isStamped ? TICKS_REGISTER : 0);
  const isByTask = statements.hasOwnVariables && probe.taskWord;
  const swapVariables = (): void => {
    const task = new TermCode(frame, probe, true).taskArguments(frame.failure(withoutMemory));
    frame.call("swap_goroutine_variables", MEMORY_REGISTER, ...task);
  };
  if (isByTask) {
    swapVariables();
    code.test(al, al);
    code.jumpIf("e", frame.aside(withoutMemory));
  }
  new StatementCode(frame, probe, statements).emitAll(
    statements.list,
    frame.failure(() => code.jmp(done)),
  );
  code.bind(done);
  if (isByTask) swapVariables();
}
