// The build copies this into the types of `tracepin/agent`, so it imports nothing.

/**
 * One hit of a tracepoint, as `dump --json` prints it.
 *
 * A *path* is a key of `values`, followed by `.member` and `[index]` for a part of that value.
 */
export interface SnapshotOf<Value> {
  /** Its number in the trace, from 0, in the order of time. */
  readonly frame: number;
  /** Tracepoints are numbered from 1. */
  readonly tracepoint: number;
  /** Nanoseconds since the run began. */
  readonly time: number;
  readonly pid: number;
  readonly tid: number;
  /** In Go code the goroutine's id, as Go prints it; elsewhere the thread's. Null where the trace does not have it. */
  readonly task: number | null;
  /** `function`, `file` and `line` are null where they are not known. */
  readonly function: string | null;
  readonly file: string | null;
  readonly line: number | null;
  /** The address of the site, in hex. */
  readonly pc: string;
  /** The same at the entry and the return of one call, and at no other call's. Absent unless the run traced both. */
  readonly call?: number;
  /**
   * By the expression as typed; `$args`, `$locals` and `$regs` spread into one key a name.
   *
   * Integers are numbers, and bigints beyond 2^53. Floats are numbers, but for `"nan"`, `"inf"` and `"-inf"`, and a
   * long double with more digits than a number holds, which is a string of them. Pointers are hex strings, strings
   * are text, enums are names, structs are objects, and arrays and containers are arrays. What is missing is null.
   */
  readonly values: { readonly [expression: string]: Value };
  /** The reason for each null, by its path. Absent where there is none. */
  readonly missing?: { readonly [path: string]: string };
  /** The paths of texts, arrays, structs and stacks that go on past what is shown. Absent where there is none. */
  readonly truncated?: readonly string[];
  /** By path, the exact bytes in hex of each text that shows U+FFFD, as bytes that are not UTF-8 do. */
  readonly bytes?: { readonly [path: string]: string };
  /** By path, the symbol of each function pointer that has one: `on_close`, or `main+37` for `$caller`. */
  readonly symbols?: { readonly [path: string]: string };
}
