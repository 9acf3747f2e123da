// rustc turns an `async fn` into a function that only makes a future, and one that polls it. The future is an enum of the
// places at which the body can wait, whose first variant holds the arguments.

import { groupBy } from "../../model/memo.js";
import { register, type Term } from "../../model/term.js";
import { linkedType, type Member, type Type } from "../../model/type.js";
import { instructionsIn, successorsOf, ValueTracking } from "../../x86/index.js";
import { TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { mayHaveStaticSymbol } from "../elf/symbols.js";
import type { ObjectFile } from "../object-file.js";
import type { Site } from "../site.js";

/** The poll function's name within that of an `async fn`, or of a function that returns its one `async` block. */
export const POLL_NAME = "{async_fn#0}";
export const [BLOCK_NAME, SECOND_BLOCK_NAME] = ["{async_block#0}", "{async_block#1}"];
const FUTURE_REGISTERS = [register("rdi"), register("rsi")];
/** Bytes of a poll function, up to its switch. */
const LONGEST_OPENING = 320;
const BOXED_FUTURE = /^(core::pin::)?Pin<alloc::boxed::Box<\(?dyn core::future::future::Future</;
export const FUTURE_STATE = { unresumed: 0n, returned: 1n, panicked: 2n } as const;

export const mayHoldRust = ({ file }: ObjectFile): boolean => mayHaveStaticSymbol(file, "4core9panicking");

/** The name of the `async fn`, where a site is in its poll function. */
export function asyncNameOf({ position }: Site): string | undefined {
  return /^(.*)::\{async_(?:fn|block)#\d+\}(?:<.*>)?$/.exec(position.function ?? "")?.[1];
}

/** Whether a function gives an `async` block, as it is or in a box. `#[async_trait]` makes such a one of each method. */
export function returnsAsyncBlock({ die, unit }: FunctionCopy): boolean {
  const result = unit.language() === "rust" ? (die.type?.name ?? "") : "";
  return result.startsWith("{async_block_env#0}") || BOXED_FUTURE.test(result);
}

export interface FutureType {
  readonly size: number;
  readonly state: { readonly offset: number; readonly size: number };
  readonly arguments: readonly Member[];
  /** Its body has an `await`. */
  readonly maySuspend: boolean;
}

const pinOf = (poll: Die): Die | undefined => poll.childrenTagged(TAG.formalParameter)[0];

/** `Pin<&mut T>` gives `T`. */
function pinned(type: Type | undefined): Type | undefined {
  if (type?.kind === "struct") return pinned(type.members[0]?.type);
  return type?.kind === "pointer" || type?.kind === "reference" ? linkedType(type.target) : undefined;
}

/** The type lies beside its poll function, whose unnamed parameter the optimiser may have left undescribed. */
function typeBeside({ abstract }: Die): Die | undefined {
  const name = abstract.name?.replace("#", "_env#");
  const outline = abstract.unit.outline();
  const scope = outline.parentOf(abstract.declaration);
  return outline.named(TAG.structureType, name ?? "").find((it) => outline.parentOf(it) === scope);
}

/** Of the futures that this copy of a poll function polls. */
export function futureTypeOf(module: ObjectFile, { die }: FunctionCopy): FutureType | undefined {
  const beside = typeBeside(die);
  const type = beside ? module.types().typeOf(beside) : pinned(module.types().typeOf(pinOf(die)?.type));
  if (type?.kind !== "variants" || !type.tag) return undefined;
  const unresumed = type.variants.find(({ tag }) => tag === FUTURE_STATE.unresumed);
  const maySuspend = type.variants.some(({ tag }) => (tag ?? 0n) > FUTURE_STATE.panicked);
  return unresumed && { size: type.size, state: type.tag, arguments: unresumed.type.members, maySuspend };
}

/**
 * At the first instruction of a poll that is not inlined. The address of a result may come before the future's, and the
 * optimiser may change both. So the register is the one through which the poll reads the state to switch on.
 */
export function futureAt(site: Site, { state }: FutureType): Term | undefined {
  if (site.kind !== "call" || site.address !== site.functionEntry()) return undefined;
  const [{ file }, start] = [site.module, Number(site.address)];
  const opening = instructionsIn(file, { start, end: start + LONGEST_OPENING });
  const after = new Map(opening.map((it) => [it.address, successorsOf(it)]));
  const ways = groupBy(
    [...after].flatMap(([from, all]) => all.map((to) => ({ from, to }))),
    ({ to }) => to,
  );
  const edges = {
    after: (address: number): number[] => after.get(address)!.filter((it) => after.has(it)),
    before: (address: number): number[] => ways.get(address)?.map(({ from }) => from) ?? [],
  };
  const values = ValueTracking.fromEntry(file, edges, start);
  const readsState = (address: number, future: Term): boolean => {
    const access = values.accessAt(address);
    const isLoad = access?.size === state.size && !access.isStore;
    return isLoad && values.distanceAt(address, access.address, values.valueAt(start, future)!) === state.offset;
  };
  return values.reached.flatMap((address) => FUTURE_REGISTERS.filter((it) => readsState(address, it)))[0];
}
