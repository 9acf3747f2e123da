import { hex, type LiveAddress } from "./address.js";

/** Where a tracepoint goes. `module`, `file` and `name` may be globs. */
export type Location = { readonly module?: string } & (
  | { readonly kind: "function"; readonly file?: string; readonly name: string }
  | { readonly kind: "offset"; readonly file?: string; readonly name: string; readonly offset: bigint }
  /** One that `slides` means, as in GDB, the next line with code where it has none itself. */
  | { readonly kind: "line"; readonly file: string; readonly line: number; readonly slides?: true }
  /** `FILE:*` */
  | { readonly kind: "everyLine"; readonly file: string }
  /** One that `isBare` has no variables and no source position, so no debug information is read for it. */
  | { readonly kind: "address"; readonly address: bigint; readonly isBare?: true }
);

/** Where a tracepoint goes that is not named by its code. `provider` and `name` may be globs. */
export type EventLocation =
  | { readonly kind: "usdt"; readonly module?: string; readonly provider: string; readonly name: string }
  | { readonly kind: "syscall"; readonly name: string }
  /** `module` is the caller. */
  | { readonly kind: "plt"; readonly module?: string; readonly name: string }
  /** `target` is an expression, or an address with a size. */
  | { readonly kind: "watch"; readonly target: string | { readonly address: bigint; readonly size: number } }
  | { readonly kind: "signal" }
  /** `type` is a glob. */
  | { readonly kind: "throw"; readonly type: string }
  /** The global functions that have exactly these names in a symbol table, or those of Go's `runtime.` that match. No text stands for it. */
  | { readonly kind: "symbols"; readonly names: readonly string[]; readonly whenAbsent?: Error | undefined };

export type TracepointLocation = (Location | EventLocation) & {
  /** A function, system call or library call is traced where it ends. */
  readonly returns?: true;
  /** Of a function's returns: those of its inlined calls are not wanted. */
  readonly isOutOfLine?: true;
};

/**
 * `call` is the first instruction of a function, and `inlined` the start of an inlined copy of one. `syscall` and `plt`
 * begin calls too, and a `return` ends any of them. `step` is an instruction after a hit, under `while-stepping`.
 * A profile has a `sample` where a thread was running, and a `wait` when it is back on a processor.
 */
// prettier-ignore
export type SiteKind =
  | "call" | "inlined" | "line" | "address" | "return" | "usdt" | "syscall" | "plt" | "watch" | "signal" | "step"
  | "sample" | "wait" | "throw";

/** A place in the source, as far as it is known. */
export interface SourcePosition {
  /** As the source names it. */
  readonly function?: string;
  /** As it was given to the compiler, such as `src/log.c`. */
  readonly file?: string;
  /** The compiler's working directory, against which a relative `file` is found. */
  readonly directory?: string;
  readonly line?: number;
  /** Of the file as it was compiled, in hex, where the compiler gives it. */
  readonly md5?: string;
  /** The file name of the program or library. Only a profile says, and a stack where nothing else is known. */
  readonly module?: string;
  /** In such a stack: the address within the module, as `nm` has it. */
  readonly offset?: number;
  /** Where the module had no debug information: what a debug file needs in order to name the place later. */
  readonly origin?: CodeOrigin | undefined;
}

export interface CodeOrigin {
  readonly buildId: string;
  /** As the module's file states it. */
  readonly address: number;
}

/** The positions of one address, or a step that gives them. Such steps are taken together, and so can share a round trip. */
export type FoundPositions = readonly SourcePosition[] | (() => readonly SourcePosition[]);

export interface CodeName {
  readonly module?: string | undefined;
  readonly function?: string | undefined;
  /** From the start of the function. */
  readonly offset?: bigint;
  /** Where it has no function: the address as its file has it, and that file's build id. */
  readonly inModule?: bigint | undefined;
  readonly buildId?: string | undefined;
}

/** A source file as it is on disk, at the path that it was compiled from. */
export interface LocalSource {
  readonly path: string;
  /** Milliseconds since 1970. */
  readonly modified: number;
  /** With a character for each byte. */
  lines(): readonly string[];
}

/** `module` is a file name. Without it and `image`, the address says which module it is. */
export interface CodePlace {
  readonly space: number;
  readonly address: LiveAddress;
  readonly module?: string;
  readonly image?: { readonly bias: bigint };
  readonly position: SourcePosition;
}

/** Whether the code was compiled from that file. Undefined where it cannot be told. */
export type SourceCheck = (source: LocalSource, code: CodePlace) => boolean | undefined;

/** Code with no name goes by its module and its address there, `sort+0x5b4c`, which are the same in every process. */
export function nameOfCode({ function: name, module, offset }: SourcePosition): string | undefined {
  return name ?? (offset === undefined ? undefined : `${module}+${hex(offset)}`);
}
