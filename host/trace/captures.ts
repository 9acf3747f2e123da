import { liveAddress, roundUp } from "../model/address.js";
import type { Caller, Capture, Field } from "../model/probe.js";
import { type RawSnapshot, instructionAt, type ProbeDescription } from "../model/raw-snapshot.js";
import {
  CALLER_INTERRUPTED,
  HALF_WORD,
  type RecordLayout,
  STATUS_FAILED,
  STATUS_LENGTH_MASK,
  STATUS_MASKED,
  STATUS_SHORT,
  WORD,
} from "../model/record-layout.js";

const FAILED: Capture = { kind: "failed" };

function callersIn(bytes: Buffer): Caller[] {
  return Array.from({ length: Math.floor(bytes.length / WORD) }, (_, index) => {
    const word = bytes.readBigUInt64LE(index * WORD);
    return { pc: liveAddress(word & ~CALLER_INTERRUPTED), interrupted: word >= CALLER_INTERRUPTED };
  });
}

export function placeOf(
  { address, kind, position, collection }: ProbeDescription,
  captures: readonly Capture[],
  positionsAt: RawSnapshot["positionsAt"],
): Pick<RawSnapshot, "pc" | "position"> {
  const index = collection.metadata?.pc;
  const capture = index === undefined ? undefined : captures[index];
  if (capture?.kind !== "word") return { pc: address, position };
  const pc = liveAddress(capture.value);
  return { pc, position: positionsAt(instructionAt({ kind }, pc))[0] ?? {} };
}

/** Takes a record's body apart. The program could have overwritten it, so no length in it reaches past the body. */
export function capturesOf(fields: readonly Field[], layout: RecordLayout, body: Buffer): Capture[] {
  let tail = layout.fixedSize;
  const takeFromTail = (length: number): Buffer => {
    const bytes = body.subarray(tail, tail + length);
    tail += roundUp(length, WORD);
    return bytes;
  };

  return fields.map((field, index): Capture => {
    const start = layout.offsets[index]!;
    if (field.kind === "word") return { kind: "word", value: body.readBigUInt64LE(start) };

    const status = body.readUInt32LE(field.kind === "stack" ? start : start + WORD);
    if (status & STATUS_FAILED) return FAILED;
    if (field.kind === "result") return { kind: "word", value: body.readBigUInt64LE(start) };

    const length = status & STATUS_LENGTH_MASK;
    const short = (status & STATUS_SHORT) !== 0;
    if (field.kind === "stack") return { kind: "stack", callers: callersIn(takeFromTail(length)), complete: !short };

    if (field.kind === "walk") return { kind: "items", bodies: takeFromTail(length) };

    const data = start + 2 * WORD;
    const bytes =
      field.kind === "block" ? body.subarray(data, data + Math.min(length, field.size)) : takeFromTail(length);
    const address = liveAddress(body.readBigUInt64LE(start));
    const masked = status & STATUS_MASKED ? bytes.indexOf(body[start + WORD + HALF_WORD]!) : -1;
    return {
      kind: "memory",
      address,
      bytes: masked < 0 ? bytes : bytes.subarray(0, masked),
      faulted: short && masked < 0,
    };
  });
}
