import type { Field } from "./probe.js";
import type { Type } from "./type.js";
import type { Scope, Value } from "./value.js";

/** One key of a snapshot's `values`. */
export type Collected = { readonly name: string } & (
  | { readonly kind: "value"; readonly value: Value }
  /** `$stack`, from the site's `stack` field. */
  | { readonly kind: "stack" }
);

/** The part of a scope that a trace keeps, so that expressions can be asked of it later, without the program. */
export interface KeptScope extends Pick<
  Scope,
  "pc" | "language" | "atCall" | "frameAddress" | "parameters" | "locals"
> {
  /** Those that the tracepoint mentioned. */
  readonly globals: ReadonlyMap<string, Value>;
  readonly types: ReadonlyMap<string, Type>;
  readonly errno?: Value;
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

/** What one tracepoint collects at one site, and all that is needed to make values of it. */
export interface Collection {
  readonly collected: readonly Collected[];
  readonly fields: readonly Field[];
  readonly scope: KeptScope;
  readonly limits: CollectionLimits;
}
