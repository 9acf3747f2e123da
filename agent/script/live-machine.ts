// Does for a held thread what a trampoline does at a hit: it evaluates terms, runs walks and fills a record. The
// registers come from the hit's own record and memory is live, so the usual readers can decode the result.

import { roundUp } from "../../host/model/address.js";
import type { Collection } from "../../host/model/collection.js";
import { bigintOf } from "../../host/model/halves.js";
import { onceEach } from "../../host/model/memo.js";
import type { Field, WalkField } from "../../host/model/probe.js";
import { MAX_SNAPSHOT_BYTES, STATUS_FAILED, STATUS_SHORT, WORD } from "../../host/model/record-layout.js";
import { type Search, splitOffset, type Term } from "../../host/model/term.js";
import { MAX_WALK_STEPS, type Step, type Walk } from "../../host/model/walk.js";
import { layoutOf } from "../../host/trace/catalogue.js";
import type { ChunkRows } from "../../host/trace/unpack.js";
import { Absence, reasons } from "../../host/trace/values/absence.js";
import { Machine } from "../../host/trace/values/machine.js";
import { collectedReaders } from "../../host/trace/values/reader.js";
import type { Reading } from "../../host/trace/values/reading.js";
import { compilerOf, TermCompiler, type WordCode } from "../../host/trace/values/term-compiler.js";
import { copyOut, liveMemory } from "./memory.js";

/** A term's failure, on its way out of a walk or a record. It is no Error, since that would cost a stack. */
export class Failure {
  constructor(readonly absence: Absence) {}
}

const CUT = new Failure(new Absence(reasons.searchFailed));

/** What ends a walk early, with nothing wrong. */
const STOP = new Failure(CUT.absence);

function raise(failure: Failure): never {
  // eslint-disable-next-line @typescript-eslint/only-throw-error
  throw failure;
}

function failureOf(work: () => void): Failure | undefined {
  try {
    return void work();
  } catch (error) {
    if (error instanceof Failure) return error;
    throw error;
  }
}

class LiveCompiler extends TermCompiler {
  override word(term: Term): WordCode {
    if (term.op !== "search") return super.word(term);
    return (machine) => failureOf(() => machine.setBigint((machine as LiveMachine).find(term)))?.absence;
  }
}

const liveCompilerOf = onceEach((collection: Collection) => new LiveCompiler(collection));

const record = Buffer.alloc(2 * MAX_SNAPSHOT_BYTES);
const recordView = new DataView(record.buffer, record.byteOffset, record.length);

export class LiveMachine extends Machine {
  override readonly hasOwnState = true;
  override readonly memory = liveMemory;
  readonly #searcher = new Machine(undefined);
  readonly #decoder = new Machine(undefined);
  #tail = 0;

  constructor(rows: ChunkRows) {
    super(undefined);
    this.rows = this.#decoder.rows = rows;
  }

  /** Throws a `Failure`. */
  wordOf(term: Term, variables: bigint[]): bigint {
    const outer = this.search;
    this.search = { variables, searcher: this.#searcher };
    const absence = liveCompilerOf(this.compiler.collection).word(term)(this);
    this.search = outer;
    return absence ? raise(new Failure(absence)) : bigintOf(this.low, this.high);
  }

  /** The collection's one value. It lasts until the next call. */
  read(collection: Collection, variables: bigint[]): Reading {
    this.#tail = 0;
    const failure = failureOf(() => this.#fill(collection.fields, variables));
    if (failure) return { kind: "missing", why: failure.absence.why };
    const decoder = this.#decoder;
    decoder.row = this.row;
    decoder.compiler = compilerOf(collection);
    decoder.place(decoder.compiler.layout, record, 0, this.#tail);
    return collectedReaders(collection)[0]!.read(decoder);
  }

  /** Calls `visit` with the words of each item. Throws a `Failure` where a term fails, or it takes too many steps. */
  walk({ code }: Walk, given: readonly bigint[], mostSteps: number, visit: (words: bigint[]) => void): void {
    const variables = Array.from({ length: code!.variables }, (_, index) => given[index] ?? 0n);
    const valueOf = (term: Term): bigint => this.wordOf(term, variables);
    let stepsLeft = mostSteps;
    const takeStep = (): void => void (stepsLeft-- > 0 || raise(CUT));
    const runAll = (steps: readonly Step[]): void => steps.forEach(run);
    const run = (step: Step): void => {
      switch (step.kind) {
        case "set":
          return void (variables[step.variable] = valueOf(step.term));
        case "yield":
          return visit(step.words.map(valueOf));
        case "if":
          return runAll(valueOf(step.condition) ? step.then : step.otherwise);
        case "while":
          for (; valueOf(step.condition); runAll(step.body)) takeStep();
          return;
        case "tree":
          for (let node = valueOf(step.root), above: bigint[] = []; node || above.length > 0;) {
            variables[step.variable] = node || above.pop()!;
            if (node) takeStep();
            if (node) above.push(node);
            else runAll(step.body);
            node = valueOf(node ? step.left : step.right);
          }
      }
    };
    runAll(code!.steps);
  }

  /** Within `wordOf`. Throws a `Failure`. */
  find({ walk, arguments: given, sought, matches, gives, isTest }: Search): bigint {
    const outer = this.search!.variables;
    const [start, wanted] = [given, sought].map((terms) => terms.map((term) => this.wordOf(term, outer)));
    let [count, result] = [0n, 0n];
    const failure = failureOf(() =>
      this.walk(walk, start!, Infinity, (words) => {
        const variables = [...words, count++, ...wanted!];
        if (!this.wordOf(matches, variables)) return;
        result = isTest ? 1n : variables[gives]!;
        raise(STOP);
      }),
    );
    if (failure) return failure === STOP ? result : raise(failure);
    return isTest || gives < walk.words ? 0n : [count, ...wanted!][gives - walk.words]!;
  }

  /** Adds a body at the tail. A `word` has no status, so one that fails fails the whole. */
  #fill(fields: readonly Field[], variables: bigint[]): void {
    const { offsets, fixedSize } = layoutOf(fields);
    const start = this.#tail;
    if (start + fixedSize > record.length) raise(CUT);
    this.#tail += fixedSize;
    fields.forEach((field, index) => {
      const at = start + offsets[index]!;
      if (field.kind === "word") return recordView.setBigUint64(at, this.wordOf(field.term, variables), true);
      let status: number = STATUS_FAILED;
      failureOf(() => (status = this.#capture(field, at, variables)));
      recordView.setUint32(field.kind === "stack" ? at : at + WORD, status, true);
    });
  }

  /** Gives the field's status. */
  #capture(field: Exclude<Field, { kind: "word" }>, at: number, variables: bigint[]): number {
    if (field.kind === "stack") return STATUS_FAILED;
    if (field.kind === "walk") return this.#captureItems(field, variables);
    const word = this.wordOf(field.kind === "result" ? field.term : field.address, variables);
    recordView.setBigUint64(at, word, true);
    if (field.kind === "result") return 0;
    if (field.kind === "block") {
      const copied = copyOut(record, at + 2 * WORD, word, field.size, false);
      return copied < field.size ? copied | STATUS_SHORT : copied;
    }
    const wanted = field.kind === "span" ? Number(this.wordOf(field.length, variables)) : Infinity;
    const [start, isText] = [this.#tail, field.kind === "text"];
    const size = Math.min(wanted, field.limit, record.length - start);
    const copied = copyOut(record, start, word, size, isText);
    this.#tail += roundUp(copied, WORD);
    const isWhole = copied === size || (isText && copied > 0 && record[start + copied - 1] === 0);
    return isWhole ? copied : copied | STATUS_SHORT;
  }

  #captureItems({ walker, guard, arguments: given }: WalkField, variables: bigint[]): number {
    if (!this.wordOf(guard, variables)) return STATUS_FAILED;
    const { walk, most, item, cases } = walker;
    const [start, words] = [this.#tail, given.map((term) => this.wordOf(term, variables))];
    let count = 0;
    const failure = failureOf(() =>
      this.walk(walk, words, MAX_WALK_STEPS, (own) => {
        if (count++ === most) raise(CUT);
        this.#fill((cases?.find(({ key }) => splitOffset(key).offset === own[0])?.item ?? item).fields, own);
      }),
    );
    return (this.#tail - start) | (failure ? STATUS_SHORT : 0);
  }
}
