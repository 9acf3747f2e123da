import type { Field } from "../../../model/probe.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import { WORD } from "../../../model/record-layout.js";
import { FILLER, type GdbRegister, PC, REGISTER_BLOCK_SIZE, type Slot, slotOf } from "./registers.js";
import type { MemoryBlock, TraceFrame } from "./trace-frame.js";

export interface Conversion {
  readonly tracepoint: number;
  readonly fields: readonly Field[];
  /** The numbers of the state variables that fields hold, by the fields' indexes. */
  readonly variables: ReadonlyMap<number, number>;
  /** The pc is to be recorded even where no other register is. */
  readonly needsPc: boolean;
}

const UNFILLED = Buffer.alloc(REGISTER_BLOCK_SIZE, FILLER);
const scratch = Buffer.alloc(WORD);

const slotsOf = (fields: readonly Field[]): (Slot | undefined)[] =>
  fields.map((field) => ("term" in field ? slotOf(field.term) : undefined));

/** Half of a vector register counts, since that is where a `double` lies. */
export function registersIn(fields: readonly Field[]): Set<GdbRegister> {
  return new Set([PC, ...slotsOf(fields).flatMap((slot) => slot?.register ?? [])]);
}

/** Makes GDB's frames from the snapshots of one probe. */
export function frameConverter({
  tracepoint,
  fields,
  variables,
  needsPc,
}: Conversion): (frame: RawSnapshot) => TraceFrame {
  const slots = slotsOf(fields);
  const known = registersIn(fields);
  const hasRegisters = needsPc || known.size > 1;
  return ({ pc, captures }) => {
    const registers = hasRegisters ? Buffer.from(UNFILLED) : undefined;
    const memory: MemoryBlock[] = [];
    const values = new Map<number, bigint>();
    registers?.writeBigUInt64LE(pc, PC.offset);
    slots.forEach((slot, index) => {
      const capture = captures[index]!;
      if (capture.kind === "memory" && capture.bytes.length > 0) memory.push(capture);
      if (capture.kind !== "word") return;
      if (variables.has(index)) values.set(variables.get(index)!, capture.value);
      if (!slot || !registers) return;
      if (slot.size === WORD) return void registers.writeBigUInt64LE(capture.value, slot.offset);
      scratch.writeBigUInt64LE(capture.value);
      scratch.copy(registers, slot.offset, 0, slot.size);
    });
    return { tracepoint, pc, registers, known, memory, variables: values };
  };
}
