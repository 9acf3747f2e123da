// GDB's trace frame: a header, then blocks of registers, memory and state variables, in a file as in gdbserver's buffer.

import type { Field } from "../../../model/probe.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import { WORD } from "../../../model/record-layout.js";
import { type GdbRegister, REGISTER_BLOCK_SIZE, FILLER, type Slot, slotOf, PC } from "./registers.js";

export interface MemoryBlock {
  readonly address: bigint;
  readonly bytes: Uint8Array;
}

export interface FrameBlocks {
  readonly registers: Buffer | undefined;
  readonly memory: readonly MemoryBlock[];
  /** By number. */
  readonly variables: ReadonlyMap<number, bigint>;
}

export interface TraceFrame extends FrameBlocks {
  readonly tracepoint: number;
  readonly pc: bigint;
  /** The registers that were collected. The rest of the block is filler. */
  readonly known: ReadonlySet<GdbRegister>;
}

export const MAX_TRACEPOINT_NUMBER = 0x7fff;
export const HEADER = { tracepoint: 0, length: 2, size: 6 };
/** After the letter that tells a block's kind. */
const MEMORY = { address: 0, length: WORD, size: WORD + 2 };
const VARIABLE = { number: 0, value: 4, size: 4 + WORD };
const LONGEST_BLOCK = 0xffff;

function inShortBlocks({ address, bytes }: MemoryBlock): MemoryBlock[] {
  if (bytes.length <= LONGEST_BLOCK) return [{ address, bytes }];
  const rest = { address: address + BigInt(LONGEST_BLOCK), bytes: bytes.subarray(LONGEST_BLOCK) };
  return [{ address, bytes: bytes.subarray(0, LONGEST_BLOCK) }, ...inShortBlocks(rest)];
}

export function encodeFrame(tracepoint: number, { registers, memory, variables }: FrameBlocks): Buffer {
  const blocks = memory.flatMap(inShortBlocks);
  const length =
    (registers ? 1 + registers.length : 0) +
    blocks.reduce((sum, { bytes }) => sum + 1 + MEMORY.size + bytes.length, 0) +
    variables.size * (1 + VARIABLE.size);
  const frame = Buffer.allocUnsafe(HEADER.size + length);
  frame.writeUInt16LE(tracepoint, HEADER.tracepoint);
  let at = frame.writeUInt32LE(length, HEADER.length);
  const begin = (kind: string): void => void (frame[at++] = kind.charCodeAt(0));
  if (registers) {
    begin("R");
    at += registers.copy(frame, at);
  }
  for (const { address, bytes } of blocks) {
    begin("M");
    at = frame.writeUInt16LE(bytes.length, frame.writeBigUInt64LE(BigInt.asUintN(64, address), at));
    frame.set(bytes, at);
    at += bytes.length;
  }
  for (const [number, value] of variables) {
    begin("V");
    at = frame.writeBigUInt64LE(value, frame.writeUInt32LE(number, at));
  }
  return frame;
}

/** `body` is what follows a frame's header. Undefined where a block is of no known kind, or reaches past its end. */
export function decodeBlocks(body: Buffer, registerBlockSize: number): FrameBlocks | undefined {
  const sizes: Partial<Record<string, number>> = { R: registerBlockSize, M: MEMORY.size, V: VARIABLE.size };
  const memory: MemoryBlock[] = [];
  const variables = new Map<number, bigint>();
  let registers: Buffer | undefined;
  let at = 0;
  const take = (size = Infinity): Buffer => body.subarray(at, (at += size));
  while (at < body.length) {
    const kind = String.fromCharCode(body[at++]!);
    const block = take(sizes[kind]);
    if (at > body.length) break;
    if (kind === "R") registers = block;
    else if (kind === "V") variables.set(block.readUInt32LE(VARIABLE.number), block.readBigUInt64LE(VARIABLE.value));
    else
      memory.push({ address: block.readBigUInt64LE(MEMORY.address), bytes: take(block.readUInt16LE(MEMORY.length)) });
  }
  return at > body.length ? undefined : { registers, memory, variables };
}

interface FrameContents {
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
export function frameConverter(contents: FrameContents): (frame: RawSnapshot) => TraceFrame {
  const { tracepoint, fields, variables, needsPc } = contents;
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
