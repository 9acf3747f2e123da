// What the host and a script's library, in agent/script/, tell each other. Both ends import this file.

import type { Collection } from "../../model/collection.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import type { Term } from "../../model/term.js";
import type { Walk } from "../../model/walk.js";
import { flatten, unflatten } from "../../system/flat-graph.js";
import type { Note } from "../../trace/notes.js";

/** The names under which Frida knows the user's code, and the library. */
export const SCRIPT_MODULE = "/script.js";
export const LIBRARY_MODULE = "tracepin/agent";
/** The user's code calls this global first. */
export const ON_EVALUATION = "__tracepinEvaluates";

/** docs/agent-scripts.md states these. */
export const LIMITS = { holdMs: 3000, processorMs: 3000, longestMs: 60_000, heap: 256 << 20, emitted: 256 << 10 };
export const HEARTBEAT_MS = 1000;

// prettier-ignore
export const RUNTIME_NAMES = ["script_limits", "limit_script", "holds", "release_hold", "copy_by_kernel"] as const;

export interface Start {
  readonly source: string;
  /** In hex. */
  readonly runtime: Readonly<Record<(typeof RUNTIME_NAMES)[number], string>>;
  /** What the process can spare, in bytes. */
  readonly room: { readonly heap: number; readonly stack: number };
}

/** A batch's data is these columns of `Rows`, and then the bodies. */
export const COLUMNS = ["time", "goroutine", "callNumber", "probe", "pid", "tid", "start"] as const;
export const BATCH = { rows: 8192, bodyBytes: 512 << 10 };

export interface NewProbe {
  readonly number: number;
  readonly description: ProbeDescription;
  /** The script's own number for the tracepoint. An earlier script's has none. */
  readonly id: number | undefined;
  readonly isHeld: boolean;
}

/** What a batch needs that the script has not been told. */
export interface News {
  readonly probes: readonly NewProbe[];
  readonly notes: readonly Note[];
}

export interface Batch {
  readonly count: number;
  readonly firstFrame: number;
  readonly news?: Packed<News> | undefined;
}

/** The `type` of each, so that a `recv` of the user's gets none. */
export const MESSAGE_TYPE = "tracepin";

export type ToScript =
  | ({ readonly is: "start" } & Start)
  | ({ readonly is: "hits" } & Batch)
  | { readonly is: "answer"; readonly result?: Packed<unknown>; readonly failure?: string }
  /** One for each list of reports, which bounds what a script can have on its way. */
  | { readonly is: "received" }
  | { readonly is: "changed" }
  /** The script drops the hits that it has not come to, and makes its last call. */
  | { readonly is: "finish" };

export interface Requested {
  readonly id: number;
  readonly text: string;
  readonly hasCallback: boolean;
  readonly holdsFor: number | undefined;
  /** Where the script asked for it. */
  readonly stack: string;
}

/** The hit whose callback is running. */
export interface Origin {
  readonly probe: number;
  readonly pid: number;
  readonly tid: number;
}

export type Report =
  | { readonly is: "log"; readonly text: string }
  /** `values` is JSON in which a string that starts with TAG is a bigint, or an escaped string. */
  | { readonly is: "emit"; readonly values: string; readonly origin: Origin | undefined }
  | { readonly is: "change"; readonly added: readonly Requested[]; readonly removed: readonly number[] }
  | { readonly is: "loaded" | "alive" | "finished" }
  /** Since the last such report: so many more hits, of which those at the `late` probes were no longer held. */
  | { readonly is: "taken"; readonly count: number; readonly late: readonly number[] }
  | { readonly is: "ask"; readonly name: keyof Questions; readonly operands: readonly (string | number)[] }
  | { readonly is: "failed"; readonly what: string; readonly stack: string };

export const TAG = { bigint: "\0n", string: "\0s" };

/** Numbers a value that the host has bound, and whose `Access` it gives when asked. */
export type ValueId = number;

/**
 * How to read a value of a held thread, one level at a time. Terms may use the hit's registers, and the variables of
 * their context: the address that a pointer or a sequence gave, or the words of a walk's item.
 */
export type Access =
  /** It is read whole. */
  | { readonly kind: "whole"; readonly collection: Collection }
  /** A plain number, at an offset from the context's address. `whole` serves where a JavaScript number cannot. */
  | { readonly kind: "number"; readonly offset: number; readonly form: NumberForm; readonly whole: ValueId }
  | {
      readonly kind: "record";
      readonly type: string;
      readonly address: Term | undefined;
      readonly size: number;
      readonly members: readonly (readonly [name: string, value: ValueId])[];
      readonly whole: ValueId;
      /** One of the same type, at the context's address. */
      readonly neighbour: ValueId;
    }
  /** `offset` is given where the pointer lies at one from the context's address. One that `isIndexed` is not followed. */
  | {
      readonly kind: "pointer";
      readonly type: string;
      readonly address: Term;
      readonly offset: number | undefined;
      readonly target: ValueId;
      readonly size: number;
      readonly isIndexed: boolean;
    }
  | {
      readonly kind: "sequence";
      readonly first: Term;
      readonly length: Term;
      readonly stride: number;
      readonly element: ValueId;
    }
  | {
      readonly kind: "items";
      readonly walk: Walk;
      readonly arguments: readonly Term[];
      readonly size: Term | undefined;
      readonly key: ValueId | undefined;
      readonly value: ValueId;
    }
  /** The first whose condition holds. One with a `name` is shown under it. */
  | {
      readonly kind: "choice";
      readonly choices: readonly { readonly holds: Term; readonly name?: string; readonly value: ValueId }[];
    };

export type NumberForm = `${"Int" | "Uint"}${8 | 16 | 32 | 64}` | "Float64";

export interface Parameter {
  readonly name: string;
  readonly form: "integer" | "pointer" | "text" | "float" | "double";
  readonly enumerators?: ReadonlyMap<string, bigint> | undefined;
}

export interface Callee {
  readonly address: bigint;
  readonly parameters: readonly Parameter[];
  /** A value whose context is the word that the function returned. */
  readonly result: ValueId | "void" | "float" | "double";
}

/** The script waits for the answer to each. */
export interface Questions {
  bind(probe: number, expression: string, isWhole: number): ValueId;
  accessTo(value: ValueId): Access;
  callee(probe: number, name: string): Callee;
}

type Atom = [kind: "plain", value?: unknown] | [kind: "bigint" | "number", digits: string] | ["bytes", number[]];

/** Plain data with its bigints, maps and circles, as JSON. Functions are left out. */
export interface Packed<T> {
  readonly cells: number[];
  readonly starts: number[];
  readonly shapes: readonly (readonly string[])[];
  readonly atoms: Atom[];
  readonly holds?: T;
}

function atomOf(value: unknown): Atom {
  if (typeof value === "bigint") return ["bigint", String(value)];
  if (typeof value === "number") return ["number", String(value)];
  if (value instanceof Uint8Array) return ["bytes", [...value]];
  return value === undefined || typeof value === "function" ? ["plain"] : ["plain", value];
}

function valueOf([kind, value]: Atom): unknown {
  if (kind === "plain") return value;
  return kind === "bytes" ? Uint8Array.from(value) : kind === "bigint" ? BigInt(value) : Number(value);
}

export function pack<T>(value: T): Packed<T> {
  const { cells, starts, shapes, atoms } = flatten([value]);
  return { cells: [...cells], starts: [...starts], shapes, atoms: atoms.map(atomOf) };
}

export function unpack<T>({ cells, starts, shapes, atoms }: Packed<T>): T {
  const graph = { cells: Int32Array.from(cells), starts: Int32Array.from(starts), shapes, atoms: atoms.map(valueOf) };
  return unflatten<[T]>(graph, { lazy: new Set() })[0];
}
