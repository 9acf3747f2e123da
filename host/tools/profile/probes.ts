// Samples and waits as the trace has them: snapshots of probes that have no one address.

import { computed } from "../../compile/expression/places.js";
import { BOOL, LONG, VOID_POINTER } from "../../compile/expression/types.js";
import { liveAddress } from "../../model/address.js";
import { DEFAULT_LIMITS, type MetadataFields } from "../../model/collection.js";
import type { Field } from "../../model/probe.js";
import type { ProbeDescription } from "../../model/raw-snapshot.js";
import { CALLER_INTERRUPTED, HALF_RANGE, STATUS_SHORT, WORD } from "../../model/record-layout.js";
import { constant, missing, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { MOST_CALLERS, type Stack } from "./unwind.js";

/** The words of each kind's record, before its pc and its stack. The packer looks for new addresses from the pc on. */
const WORDS: Record<"sample" | "wait", readonly (readonly [name: keyof MetadataFields, Type])[]> = {
  sample: [["period", LONG]],
  wait: [
    ["duration", LONG],
    ["preempted", BOOL],
  ],
};

const wordOfRecord = (index: number): Term => ({ op: "event", offset: index * WORD });

export function describeSampledProbe(kind: keyof typeof WORDS, tracepoint: number, space: number): ProbeDescription {
  const words = [...WORDS[kind], ["pc", VOID_POINTER] as const];
  const values = words.map(([name, type], index) => [name, computed(type, wordOfRecord(index))] as const);
  const fields = words.map((_, index): Field => ({ kind: "word", term: wordOfRecord(index) }));
  return {
    tracepoint,
    space,
    address: liveAddress(0),
    kind,
    module: "",
    position: {},
    method: "trap",
    reason: "a perf event",
    collection: {
      collected: [
        ...values.slice(0, -1).map(([name, value]) => ({ name: `$${name}`, kind: "value" as const, value })),
        { name: "$stack", kind: "stack" },
      ],
      fields: [...fields, { kind: "stack", limit: MOST_CALLERS + 1 }],
      scope: {
        pc: constant(0),
        language: "c",
        atCall: false,
        frameAddress: missing("a sample has only its stack"),
        parameters: [],
        locals: [],
        given: new Map([["rip", values.at(-1)![1]], ...values]),
        globals: new Map(),
        types: new Map(),
      },
      limits: { ...DEFAULT_LIMITS, stackDepth: MOST_CALLERS + 1 },
      metadata: Object.fromEntries(words.map(([name], index) => [name, index])),
    },
  };
}

const HALF = WORD / 2;
const INTERRUPTED_HALF = Number(CALLER_INTERRUPTED / BigInt(HALF_RANGE));

/** `words` are as the kind of probe has them. In the kernel, the place in the program is the first caller. */
export function bodyOf(stack: Stack, words: readonly number[], kernelPc?: bigint): Buffer {
  const { pc, complete } = stack;
  const callers = kernelPc === undefined || pc === 0 ? stack.callers : [{ pc, interrupted: true }, ...stack.callers];
  const body = Buffer.allocUnsafe(WORD * (2 + words.length + callers.length));
  let at = 0;
  const put = (word: number, highBits = 0): void => {
    body.writeUInt32LE(word >>> 0, at);
    at = body.writeUInt32LE(((word / HALF_RANGE) | highBits) >>> 0, at + HALF);
  };
  for (const word of words) put(word);
  if (kernelPc === undefined) put(pc);
  else at = body.writeBigUInt64LE(kernelPc, at);
  put(callers.length * WORD + (complete ? 0 : STATUS_SHORT));
  for (const caller of callers) put(caller.pc, caller.interrupted ? INTERRUPTED_HALF : 0);
  return body;
}
