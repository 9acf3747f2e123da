/** Where a tracepoint goes. `module`, `file` and `name` may be globs. */
export type Location = { readonly module?: string } & (
  | { readonly kind: "function"; readonly file?: string; readonly name: string }
  | { readonly kind: "offset"; readonly file?: string; readonly name: string; readonly offset: bigint }
  | { readonly kind: "line"; readonly file: string; readonly line: number }
  /** `FILE:*` */
  | { readonly kind: "everyLine"; readonly file: string }
  | { readonly kind: "address"; readonly address: bigint }
);

/** `call` is the first instruction of a function, and `inlined` the start of an inlined copy of one. */
export type SiteKind = "call" | "inlined" | "line" | "address";

/** A place in the source, as far as it is known. */
export interface SourcePosition {
  /** As the source names it. */
  readonly function?: string;
  /** As it was given to the compiler, such as `src/log.c`. */
  readonly file?: string;
  /** The compiler's working directory, against which a relative `file` is found. */
  readonly directory?: string;
  readonly line?: number;
}
