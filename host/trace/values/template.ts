// A struct's names and punctuation are the same at every hit. A template holds them, spelt, with a hole for each value.

import { INT } from "../../compile/expression/types.js";
import { type ByteWriter, bytesOf, Literal } from "../../model/byte-writer.js";
// prettier-ignore
import {
  arrayReading, type NamedReading, type Reading, type RecordReading, recordReading, ScalarReading, type Slot, type Template,
} from "./reading.js";

/** Has `write` write the record with a 0 for each value, and then with a 1. The holes are where the two differ. */
export function makeTemplate(record: RecordReading, write: (out: ByteWriter, record: RecordReading) => void): Template {
  const digit = new ScalarReading(INT);
  const slots: NamedReading[] = [];
  let isCut = false;
  const holeFor = (slot: NamedReading): Reading => (slots.push(slot), digit);
  const hollow = (reading: Reading): Reading => {
    isCut ||= "cut" in reading && reading.cut;
    if (reading.kind === "array") return arrayReading(reading.items.map(hollow), reading.cut);
    if (reading.kind !== "record") return holeFor(["", reading, undefined]);
    return recordReading(reading.members.map(([name, member]): Slot => [name, hollow(member), undefined]));
  };
  const varying = new Set(record.templates!.varying);
  const sample = recordReading(
    record.members.map((slot, at): Slot => [slot[0], varying.has(at) ? holeFor(slot) : hollow(slot[1]), undefined]),
  );
  const zeros = bytesOf((out) => write(out, sample));
  digit.set(1, 0);
  const ones = bytesOf((out) => write(out, sample));
  const holes: Template["holes"][number][] = [];
  let start = 0;
  for (let at = 0; at < zeros.length; at++) {
    if (zeros[at] === ones[at]) continue;
    holes.push({ before: new Literal(zeros.toString("utf8", start, at)), slot: slots[holes.length]! });
    start = at + 1;
  }
  return { holes, end: new Literal(zeros.toString("utf8", start)), isCut };
}
