// What gcc's and clang's code for a coroutine has in common. The frame's first word is the address of the function that
// resumes it, and is cleared at the final suspension.

import { WORD } from "../../../model/record-layout.js";
import { load, ONE, plus, type Term, ZERO } from "../../../model/term.js";
import type { Member } from "../../../model/type.js";
import { inMemory } from "../../../model/value.js";
import type { FunctionCopy } from "../../../symbols/dwarf/functions.js";
import { calleeNames } from "../../../symbols/module-code.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import { endsOfWordStores, type Tracked } from "../../../x86/index.js";
import { isZero } from "../../expression/terms.js";
import { exitsOf } from "../exits.js";
import { flowIn } from "../flow.js";
import { inlinedExits } from "../inlined-exits.js";
import { analyse } from "./function-values.js";
import type { PollEnd } from "./polls.js";

/** An instruction that gives a new frame its first word. */
export interface Creation {
  readonly copy: FunctionCopy;
  readonly address: number;
  readonly frame: Term;
}

/** `copy` is of the function that makes the frame, and `resumer` is the address that it stores. */
export function creationsIn(module: ObjectFile, copy: FunctionCopy, resumer: number): Creation[] {
  const values = copy.entry && analyse(module, copy)?.values;
  const addressIn = ({ base, offset, slot }: Tracked, size: number): number | undefined => {
    if (base === undefined) return offset;
    // The frame's first two words may come as one vector from among the constants.
    if (slot === undefined || size === WORD || !module.file.loads.some((it) => it.start <= slot && slot < it.end))
      return undefined;
    return (
      module
        .dynamic()
        .pointersAt(new Set([slot]))
        .get(slot) ?? module.file.readAt(slot, WORD).u64()
    );
  };
  return (values?.reached ?? []).flatMap((address) => {
    const access = copy.covers(address) ? values!.accessAt(address) : undefined;
    const word = access?.value && access.size >= WORD ? values!.valueAt(address, access.value) : undefined;
    return word && addressIn(word, access!.size) === resumer ? [{ copy, address, frame: access!.address }] : [];
  });
}

/** Where it may just have completed, among the instructions that are `reached` without an exception. */
export function atFinalSuspensions(
  module: ObjectFile,
  copy: FunctionCopy,
  reached: ReadonlySet<number>,
  { type, offset }: Pick<Member, "type" | "offset">,
): PollEnd[] {
  // gcc's handler of an exception clears the word too, but before the promise has been told.
  const stores = copy.outermost.ranges.flatMap((range) => endsOfWordStores(module.file, range));
  const isNear = (address: number): boolean =>
    !copy.caller || copy.ranges.some(({ start, end }) => address >= start && address <= end);
  return stores
    .filter((it) => reached.has(it) && isNear(it))
    .map((address) => ({
      address,
      suspends: () => ZERO,
      completes: (frame) => isZero(load(frame)),
      result: (frame) => ({ type, place: inMemory(plus(frame, offset)) }),
    }));
}

/** Where control leaves the code from `start`. By then the frame may be freed, and its awaiter have run. */
export function suspensionsIn(module: ObjectFile, copy: FunctionCopy, start: number): PollEnd[] {
  const entry = { address: start, copy };
  const exits = copy.caller
    ? inlinedExits(module, entry, [entry]).filter(({ abandons }) => !abandons)
    : (exitsOf(module, copy.entry!.address) ?? []);
  const isRethrow = (target: number | undefined): boolean =>
    target !== undefined && calleeNames(module, { target }).includes("_Unwind_Resume");
  const rethrows = copy.caller ? [] : [...flowIn(module, copy).callees].filter(([, target]) => isRethrow(target));
  return [...exits, ...rethrows.map(([address]) => ({ address, when: ONE }))].map(({ address, when = ONE }) => ({
    address,
    suspends: () => when,
  }));
}
