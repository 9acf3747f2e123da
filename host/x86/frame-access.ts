// The site's own stack frame is certain to be mapped, so it is read directly. All other memory goes through the runtime.

import { onceEach } from "../model/memo.js";
import { type Field, type ProbeProgram, rootsOf } from "../model/probe.js";
import { hasBytesInTail } from "../model/record-layout.js";
import { RED_ZONE } from "../model/registers.js";
import { splitOffset, subterms, type Term } from "../model/term.js";

/** No direct read goes further than this from rsp, whatever the unwind data says. */
export const LARGEST_FRAME = 1 << 20;
/** Larger values are not worth the code that copies them a word at a time. */
const LARGEST_DIRECT_READ = 128;

/** `likely` needs a check at the hit. */
export type FrameAccess = "certain" | "likely" | "no";

function onStack(term: Term): { register: "rsp" | "rbp"; offset: number } | undefined {
  const { base, offset } = splitOffset(term);
  if (base?.op !== "register" || Math.abs(Number(offset)) > LARGEST_FRAME) return undefined;
  return base.register === "rsp" || base.register === "rbp"
    ? { register: base.register, offset: Number(offset) }
    : undefined;
}

export function frameAccess(address: Term, size: number, frameAddress: Term): FrameAccess {
  const place = onStack(address);
  const top = onStack(frameAddress);
  if (!place || !top || size > LARGEST_DIRECT_READ) return "no";
  if (place.register === "rbp") return top.register === "rbp" ? "likely" : "no";
  return top.register === "rsp" && place.offset >= -RED_ZONE && place.offset + size <= top.offset
    ? "certain"
    : "likely";
}

export function termsIn(program: ProbeProgram): Set<Term> {
  return subterms(rootsOf(program));
}

/** The terms whose values at the function's entry it asks for. */
export const entryValuesIn = onceEach((program: ProbeProgram): readonly Term[] =>
  [...termsIn(program)].flatMap((term) => (term.op === "atEntry" ? [term.value] : [])),
);

/** Whether filling these fields commonly calls the runtime more than once. */
export function readsSeveralPointers(fields: readonly Field[], frameAddress: Term): boolean {
  const callsRuntime = (field: Field): boolean =>
    field.kind === "block" ? frameAccess(field.address, field.size, frameAddress) === "no" : hasBytesInTail(field);
  return fields.filter(callsRuntime).length > 1;
}
