import { cached } from "./memo.js";
import type { Term } from "./term.js";
import type { Dimension, Type } from "./type.js";
import type { DynamicType } from "./view.js";

/** Where the bytes of a value are, at one site. */
export type Place =
  | { readonly kind: "memory"; readonly address: Term }
  /** The low bytes of a computed word; those above the value's size are arbitrary. */
  | { readonly kind: "word"; readonly term: Term }
  | { readonly kind: "bytes"; readonly bytes: Uint8Array }
  /** Side by side, lowest first. Sizes are in bytes. */
  | { readonly kind: "pieces"; readonly pieces: readonly { readonly size: number; readonly place: Place }[] }
  /** A pointer that the compiler removed, while what it pointed to lives on. */
  | { readonly kind: "implicitPointer"; readonly target: Place; readonly offset: number }
  | { readonly kind: "missing"; readonly why: string };

const absences = new Map<string, Place>();

export function absent(why: string): Place {
  return cached(absences, why, () => ({ kind: "missing", why }));
}

export function inMemory(address: Term): Place {
  return address.op === "missing" ? absent(address.why) : { kind: "memory", address };
}

export function inWord(term: Term): Place {
  return term.op === "missing" ? absent(term.why) : { kind: "word", term };
}

/** How to get a value at one site, from any hit of it. */
export interface Value {
  readonly type: Type;
  readonly place: Place;
  /** For an array whose length is known only at a hit: the number of elements. */
  readonly length?: Term;
  /** These replace the dimensions of an array's type, where the site knows more. */
  readonly dimensions?: readonly Dimension[];
}

export interface Variable extends Value {
  readonly name: string;
  /** Of a parameter that the prologue has yet to store: the address at which a debugger looks for it. */
  readonly home?: Term;
}

export const OPTIMIZED_OUT = "optimized out";

export type SourceLanguage = "c" | "c++" | "rust" | "go" | "fortran" | "other";

/** A macro of the C preprocessor. */
export interface Macro {
  /** Absent for an object-like macro. The last may end in `...`. */
  readonly parameters?: readonly string[];
  readonly body: string;
}

/** What names mean at one site. */
export interface Scope {
  /** The site's address. */
  readonly pc: Term;
  readonly language: SourceLanguage;
  /** Whether `pc` is the first instruction of a called function, so that the ABI says where its arguments are. */
  readonly atCall: boolean;
  /** The canonical frame address: rsp before the call that made this frame. A `missing` term without unwind data. */
  readonly frameAddress: Term;
  readonly parameters: readonly Variable[];
  /** Innermost block first, so the first of a name shadows the others, and the parameters. */
  readonly locals: readonly Variable[];
  /** The `$names` that this kind of site gives, such as `retval`, without the `$`. They hide the built-in ones. */
  readonly given?: ReadonlyMap<string, Value> | undefined;
  /** At a return: the scope at which the call began. */
  readonly entry?: Scope | undefined;
  /** Set where no debug information covers the site. Gives lines that say what would bring it, which takes a while. */
  readonly debugInfoAdvice?: (() => readonly string[]) | undefined;
  /** A global, static, thread-local, enumerator or function, by its plain or `::`-qualified name. */
  global(name: string): Value | undefined;
  /** `struct order`, `enum state`, `size_t`, `ledger::Account`. */
  type(name: string): Type | undefined;
  /** As it is defined at the site's line. */
  readonly macro?: ((name: string) => Macro | undefined) | undefined;
  /** The dynamic types that expressions have reached into, by the name of their holder's walk. A trace has no others. */
  readonly dynamicTypes?: (() => Map<string, readonly DynamicType[]>) | undefined;
  /** The calling thread's `errno`. */
  errno(): Value;
}
