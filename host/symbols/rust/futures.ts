// rustc turns an `async fn` into a function that only makes a future, and one that polls it. The future is an enum of the
// places at which the body can wait, whose first variant holds the arguments.

import { WORD } from "../../model/record-layout.js";
import { register, type Term } from "../../model/term.js";
import { linkedType, type Member, type Type } from "../../model/type.js";
import { OP, TAG } from "../dwarf/constants.js";
import { mayHaveStaticSymbol } from "../elf/symbols.js";
import type { ObjectFile } from "../object-file.js";
import { registerWord } from "../scope/places.js";
import { isOptimized } from "../scope/result.js";
import { locationsOf } from "../scope/variable-reader.js";
import { copyOf, type Site } from "../site.js";

/** The poll function's name within that of the `async fn`. */
export const POLL_NAME = "{async_fn#0}";
export const FUTURE_STATE = { unresumed: 0n, returned: 1n } as const;

export const mayHoldRust = ({ file }: ObjectFile): boolean => mayHaveStaticSymbol(file, "4core9panicking");

/** The name of the `async fn`, where a site is in its poll function. */
export function asyncNameOf({ position }: Site): string | undefined {
  return /^(.*)::\{async_fn#0\}(?:<.*>)?$/.exec(position.function ?? "")?.[1];
}

export interface PolledFuture {
  /** At the poll's first instruction. */
  readonly address: Term;
  readonly size: number;
  /** `first` is its value at the first poll. */
  readonly state: { readonly offset: number; readonly size: number; readonly first: bigint };
  readonly arguments: readonly Member[];
}

/** `Pin<&mut T>` gives `T`. */
function pinned(type: Type | undefined): Type | undefined {
  if (type?.kind === "struct") return pinned(type.members[0]?.type);
  return type?.kind === "pointer" || type?.kind === "reference" ? linkedType(type.target) : undefined;
}

/** Undefined for an inlined poll, whose future's state the optimiser need not keep in memory, and where the future is not found. */
export function futureAt(site: Site): PolledFuture | undefined {
  const { module } = site;
  const copy = copyOf(site);
  const parameter = copy?.die.childrenTagged(TAG.formalParameter)[0];
  if (!copy || !parameter || site.kind !== "call" || site.address !== site.functionEntry()) return undefined;
  const type = pinned(module.types().typeOf(parameter.type));
  if (type?.kind !== "variants" || !type.tag) return undefined;
  const unresumed = type.variants.find(({ tag }) => tag === FUTURE_STATE.unresumed);
  // A large result's address comes first.
  const passed = register(module.types().typeOf(copy.die.type).size > 2 * WORD ? "rsi" : "rdi");
  const locations = locationsOf(parameter);
  const [only, ...more] = (locations?.single ?? locations?.first)?.operations ?? [];
  const described = only?.code === OP.regx && more.length === 0 ? registerWord(only.number) : undefined;
  const isPassed = (term: Term | undefined): boolean =>
    term?.op === "register" && passed.op === "register" && term.register === passed.register;
  const address = isPassed(described) || !isOptimized(module, copy.unit) ? passed : undefined;
  const state = { ...type.tag, first: FUTURE_STATE.unresumed };
  return address && unresumed && { address, size: type.size, state, arguments: unresumed.type.members };
}
