// What the start of a call keeps for the probes at its end.

import type { CollectionLimits } from "../../model/collection.js";
import type { EntryProgram } from "../../model/probe.js";
import { subterms, type Term } from "../../model/term.js";
import type { Value } from "../../model/value.js";
import type { ProbeSite } from "./collect.js";
import { FieldList } from "./fields.js";
import { follow } from "./follow.js";

/** For each value of `$entry()` with what it points to. */
const MOST_BYTES_A_VALUE = 16 * 1024;

export class EntryProbe {
  readonly #words = new FieldList();
  readonly #kept = new FieldList();
  /** It grows as more is asked for. */
  readonly program: EntryProgram = { words: this.#words.fields, kept: this.#kept.fields };

  constructor(
    readonly site: ProbeSite,
    readonly limits: CollectionLimits,
  ) {}

  /** With the texts and containers that it leads to. */
  keepWhole(value: Value): void {
    follow(this.#kept, value, this.limits, MOST_BYTES_A_VALUE);
  }

  /** Whatever these terms of a return ask of the entry. */
  keepWordsFor(terms: readonly Term[]): void {
    for (const term of subterms(terms)) if (term.op === "atEntry") this.#words.hold(term.value);
  }
}
