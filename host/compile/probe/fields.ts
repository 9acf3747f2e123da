import { type Field, termsOf } from "../../model/probe.js";
import { layOut } from "../../model/record-layout.js";
import { XMM_WORDS } from "../../model/registers.js";
import { isPerThread, isStatic, operands, splitOffset, type Term, TermNumbering } from "../../model/term.js";
import { ONE, provided } from "../expression/terms.js";

const NOT_WANTED = "not wanted at this hit";

/** Bytes that a field holds, as offsets from the term numbered `base`. */
interface Extent {
  readonly base: number | undefined;
  readonly start: bigint;
  readonly end: bigint;
  /** They are there at hits where this holds. */
  readonly guard: Term;
}

export type MemoryField = Extract<Field, { address: Term }>;

function cannotFail(term: Term): boolean {
  switch (term.op) {
    case "constant":
    case "loadBias":
    case "register":
    case "threadId":
    case "goroutine":
    case "event":
    case "processor":
    case "threadTime":
    case "time":
    case "local":
    case "threadMemory":
    case "variable":
      return true;
    case "call":
      return term.part === "isMatch";
    case "vector":
      return term.word < XMM_WORDS;
    case "state":
      return !isPerThread(term.name) && operands(term).every(cannotFail);
    case "binary":
      return term.operator === "add" && operands(term).every(cannotFail);
    default:
      return false;
  }
}

/** A guard is narrowed by making it the condition of a `select`. */
function implies(narrow: Term, wide: Term): boolean {
  return wide.op === "constant" || narrow === wide || (narrow.op === "select" && implies(narrow.condition, wide));
}

/** The fields of one record: each once, and after those that it depends on. */
export class FieldList {
  readonly fields: Field[] = [];
  /** In bytes, with each text and span at its limit. */
  maxSize = 0;
  /** The part of that which walks have set aside. */
  walkSize = 0;
  readonly #numbering = new TermNumbering();
  readonly #known = new Set<string>();
  readonly #heldTerms = new Set<number>();
  readonly #blocks: Extent[] = [];
  /** A span holds its bytes only up to its length, which none but the value that asked for it keeps within. */
  #spans: Extent[] = [];

  startValue(): void {
    this.#spans = [];
  }

  /** Records the result of a term, in place of what it is worked out from. */
  hold(term: Term): void {
    if (isStatic(term) || term.op === "missing") return;
    this.#heldTerms.add(this.#numbering.of(term));
    this.add({ kind: cannotFail(term) ? "word" : "result", term });
  }

  /** Holds a term, and gives the index of its field. Undefined for one that needs none. */
  metadataField(term: Term): number | undefined {
    this.hold(term);
    const number = this.#numbering.of(term);
    const index = this.fields.findIndex((field) => "term" in field && this.#numbering.of(field.term) === number);
    return index < 0 ? undefined : index;
  }

  /** Adds what a reader needs to work out `term`. Memory is read only at hits where `guard` holds. */
  need(term: Term, guard = ONE): void {
    if (this.#heldTerms.has(this.#numbering.of(term))) return;
    switch (term.op) {
      case "load":
        return this.read({ kind: "block", address: term.address, size: term.size }, guard);
      case "unary":
      case "binary":
      case "select":
        return operands(term).forEach((operand) => this.need(operand, guard));
      default:
        return this.hold(term);
    }
  }

  read(field: MemoryField, guard: Term): void {
    const extent = this.#extent(field.address, field.kind === "block" ? field.size : field.limit, guard);
    if (extent.end <= extent.start || this.#covers(extent)) return;
    termsOf(field).forEach((term) => this.need(term, guard));
    const address = provided(guard, field.address, NOT_WANTED);
    if (address.op === "missing") return;
    this.add({ ...field, address });
    if (field.kind === "text") return;
    (field.kind === "block" ? this.#blocks : this.#spans).push(extent);
  }

  add(field: Field): void {
    const sizes =
      field.kind === "walk" ? [field.walker.walk.name] : Object.values(field).filter((it) => typeof it === "number");
    const key = [field.kind, ...sizes, ...termsOf(field).map((term) => this.#numbering.of(term))].join();
    if (this.#known.has(key)) return;
    this.#known.add(key);
    this.fields.push(field);
    this.maxSize += layOut([field]).maxSize;
    if (field.kind === "walk") this.walkSize += field.limit;
  }

  #extent(address: Term, size: number, guard: Term): Extent {
    const { base, offset } = splitOffset(address);
    return { base: base && this.#numbering.of(base), start: offset, end: offset + BigInt(size), guard };
  }

  #covers({ base, start, end, guard }: Extent): boolean {
    const holds = (other: Extent): boolean =>
      other.base === base && other.start <= start && end <= other.end && implies(guard, other.guard);
    return this.#blocks.some(holds) || this.#spans.some(holds);
  }
}
