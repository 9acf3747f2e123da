import type { Field } from "./probe.js";
import type { Type } from "./type.js";
import type { Macro, Scope, Value } from "./value.js";
import type { DynamicType } from "./view.js";

/** GDB's letters for the ways to show a number. */
export type OutputFormat = "x" | "z" | "d" | "u" | "o" | "t" | "c";

export interface Label {
  readonly name: string;
  /** As it was typed, where `as` gave it another name. */
  readonly expression?: string | undefined;
  /** For text that people read. */
  readonly format?: OutputFormat | undefined;
}

export const expressionOf = ({ name, expression }: Label): string => expression ?? name;

/** One key of a snapshot's `values`. */
export type Collected = Label &
  (
    | { readonly kind: "value"; readonly value: Value }
    /** `$entry()`, which is worked out from the `entry` of the collection. */
    | { readonly kind: "entry"; readonly value: Value }
    /** `$stack`, from the site's `stack` field. */
    | { readonly kind: "stack" }
  );

/** The part of a scope that a trace keeps, so that expressions can be asked of it later, without the program. */
export interface KeptScope extends Pick<
  Scope,
  "pc" | "language" | "atCall" | "frameAddress" | "parameters" | "locals" | "given"
> {
  /** Those that the tracepoint mentioned. */
  readonly globals: ReadonlyMap<string, Value>;
  readonly types: ReadonlyMap<string, Type>;
  readonly macros?: ReadonlyMap<string, Macro> | undefined;
  /** What `Scope.dynamicTypes` had once the tracepoint was bound. */
  readonly reachedTypes?: ReadonlyMap<string, readonly DynamicType[]> | undefined;
  readonly errno?: Value;
  readonly entry?: KeptScope;
}

/** How much is followed through pointers. Readers need the same numbers to tell a cut value from a whole one. */
export interface CollectionLimits {
  /** The most bytes of one string. */
  readonly stringSize: number;
  /** The most elements of one array or container. */
  readonly elements: number;
  readonly stackDepth: number;
}

export const DEFAULT_LIMITS: CollectionLimits = { stringSize: 256, elements: 200, stackDepth: 64 };

/** The indexes of fields that are recorded for readers' own use, whatever is collected. Each gives a word. */
export interface MetadataFields {
  /** Where the hit was, for a probe that has no one address. */
  readonly pc?: number;
  /** At the start and the end of a call: where its frame is on the stack. A later call may have the same frame. */
  readonly callFrame?: number;
  /** At both, where both are traced: the word that numbers the call. */
  readonly callNumber?: number;
  /** In Go code: the word that names the goroutine, as model/task.ts describes it. */
  readonly goroutine?: number;
  /** At the start of a call in Go. A goroutine that has ended leaves its address to another. */
  readonly goroutineAddress?: number;
  /** At a return: nanoseconds since the start of the call. It fails where that was before the run. For a wait, its length. */
  readonly duration?: number;
  /** At the return of `--within`: 1 where its condition held. */
  readonly isMatch?: number;
  /** How much of its event a sample stands for: nanoseconds, for a clock. */
  readonly period?: number;
  /** 1 for a wait of a thread that could have run on. */
  readonly preempted?: number;
}

/** What one tracepoint collects at one site, and all that is needed to make values of it. */
export interface Collection {
  readonly collected: readonly Collected[];
  /** A line that is printed in place of the values. Each operand has the type that its conversion takes. */
  readonly printf?: { readonly format: string; readonly operands: readonly Collected[] } | undefined;
  readonly fields: readonly Field[];
  readonly scope: KeptScope;
  readonly limits: CollectionLimits;
  readonly metadata?: MetadataFields;
  /** The bytes of the field at `index` are the body of a record that has these `fields`. */
  readonly entry?: { readonly index: number; readonly fields: readonly Field[] };
  /** Its records may hold `MASKED_WORD`, so no reader can take a word as it is. */
  readonly masksWords?: true | undefined;
  /** For the script that compiled the probe: its own number for what it made, and values that must be relocated. No file has it. */
  readonly script?: { readonly number: number; readonly values: readonly Value[] } | undefined;
}

/** Whether its snapshots lead to code other than the site's, whose names the trace must then hold. */
export function holdsCodeAddresses({ fields, metadata }: Collection): boolean {
  return metadata?.pc !== undefined || fields.some(({ kind }) => kind === "stack");
}
