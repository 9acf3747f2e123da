import { both, isZero, ONE, provided } from "../expression/words.js";
import { type Field, termsOf } from "../model/probe.js";
import { layOut } from "../model/record-layout.js";
import { operands, splitOffset, type Term, TermNumbering } from "../model/term.js";

const XMM_WORDS = 2;
const NOT_WANTED = "not wanted at this hit";

/** Bytes that a field holds, as offsets from the term numbered `base`. */
interface Extent {
  readonly base: number | undefined;
  readonly start: bigint;
  readonly end: bigint;
}

export type MemoryField = Extract<Field, { address: Term }>;

function cannotFail(term: Term): boolean {
  switch (term.op) {
    case "constant":
    case "register":
    case "threadId":
      return true;
    case "vector":
      return term.word < XMM_WORDS;
    case "state":
      return operands(term).every(cannotFail);
    default:
      return false;
  }
}

/** The fields of one record: each once, and after those that it depends on. */
export class FieldList {
  readonly fields: Field[] = [];
  /** In bytes, with each text and span at its limit. */
  maxSize = 0;
  readonly #numbering = new TermNumbering();
  readonly #known = new Set<string>();
  readonly #heldTerms = new Set<number>();
  readonly #blocks: Extent[] = [];
  /** What spans and guarded blocks hold. It is there only when the value that asked for it needs it. */
  #forThisValue: Extent[] = [];

  startValue(): void {
    this.#forThisValue = [];
  }

  /** Records the result of a term, in place of what it is worked out from. */
  hold(term: Term): void {
    if (term.op === "constant" || term.op === "missing") return;
    this.#heldTerms.add(this.#numbering.of(term));
    this.add({ kind: cannotFail(term) ? "word" : "result", term });
  }

  /** Adds what a reader needs to work out `term`. Memory is read only at hits where `guard` holds. */
  need(term: Term, guard = ONE): void {
    if (this.#heldTerms.has(this.#numbering.of(term))) return;
    switch (term.op) {
      case "load":
        return this.read({ kind: "block", address: term.address, size: term.size }, guard);
      case "unary":
      case "binary":
        return operands(term).forEach((operand) => this.need(operand, guard));
      case "select": {
        // A mere check of bounds is not worth repeating in every field under it.
        const isCheck = term.then.op === "missing" || term.otherwise.op === "missing";
        this.need(term.condition, guard);
        this.need(term.then, isCheck ? guard : both(guard, term.condition));
        return this.need(term.otherwise, isCheck ? guard : both(guard, isZero(term.condition)));
      }
      default:
        return this.hold(term);
    }
  }

  read(field: MemoryField, guard: Term): void {
    const extent = this.#extent(field.address, field.kind === "block" ? field.size : field.limit);
    if (extent.end <= extent.start || this.#covers(extent)) return;
    termsOf(field).forEach((term) => this.need(term, guard));
    const address = provided(guard, field.address, NOT_WANTED);
    if (address.op === "missing") return;
    this.add({ ...field, address });
    if (field.kind === "text") return;
    (field.kind === "block" && address === field.address ? this.#blocks : this.#forThisValue).push(extent);
  }

  add(field: Field): void {
    const sizes = Object.values(field).filter((part) => typeof part === "number");
    const key = [field.kind, ...sizes, ...termsOf(field).map((term) => this.#numbering.of(term))].join();
    if (this.#known.has(key)) return;
    this.#known.add(key);
    this.fields.push(field);
    this.maxSize += layOut([field]).maxSize;
  }

  #extent(address: Term, size: number): Extent {
    const { base, offset } = splitOffset(address);
    return { base: base && this.#numbering.of(base), start: offset, end: offset + BigInt(size) };
  }

  #covers({ base, start, end }: Extent): boolean {
    const holds = (other: Extent): boolean => other.base === base && other.start <= start && end <= other.end;
    return this.#blocks.some(holds) || this.#forThisValue.some(holds);
  }
}
