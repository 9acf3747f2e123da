// GDB's trace frame: a header, then blocks of registers, memory and state variables, in a file as in gdbserver's buffer.

import { type ByteWriter, bytesOf, codeOf } from "../../../model/byte-writer.js";
import { bigintOf, binaryStep, Halves } from "../../../model/halves.js";
import type { Field } from "../../../model/probe.js";
import type { RawSnapshot } from "../../../model/raw-snapshot.js";
import { WORD } from "../../../model/record-layout.js";
import { NONE } from "../../../trace/values/body.js";
import { Machine } from "../../../trace/values/machine.js";
import { type GdbRegister, PC, REGISTER_BLOCK_SIZE, type Registers, type Slot, slotOf, UNFILLED } from "./registers.js";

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

const [REGISTER_BLOCK, MEMORY_BLOCK, VARIABLE_BLOCK] = [codeOf("R"), codeOf("M"), codeOf("V")];
const SHORT_SIZE = 2;

/** Gives what `closeFrame` takes once the blocks have been written. */
function openFrame(out: ByteWriter, tracepoint: number): number {
  out.halves(tracepoint, 0, HEADER.size);
  return out.length;
}

function closeFrame(out: ByteWriter, start: number): void {
  out.view.setUint32(start - HEADER.size + HEADER.length, out.length - start, true);
}

/** `address` is used up. */
function writeMemory(out: ByteWriter, address: Halves, source: Uint8Array, start: number, end: number): void {
  const size = Math.min(end - start, LONGEST_BLOCK);
  out.byte(MEMORY_BLOCK);
  out.halves(address.low, address.high);
  out.halves(size, 0, SHORT_SIZE);
  out.range(source, start, start + size);
  if (start + size === end) return;
  binaryStep("add")(address, size, 0);
  writeMemory(out, address, source, start + size, end);
}

const word = new Halves();

function writeBlocks(out: ByteWriter, blocks: readonly MemoryBlock[]): void {
  for (const { address, bytes } of blocks) {
    word.setBigint(address);
    writeMemory(out, word, bytes, 0, bytes.length);
  }
}

function writeVariables(out: ByteWriter, variables: FrameBlocks["variables"]): void {
  for (const [number, value] of variables) {
    word.setBigint(value);
    out.byte(VARIABLE_BLOCK);
    out.uint32(number);
    out.halves(word.low, word.high);
  }
}

export function encodeFrame(tracepoint: number, { registers, memory, variables }: FrameBlocks): Buffer {
  return bytesOf((out) => {
    const start = openFrame(out, tracepoint);
    if (registers) {
      out.byte(REGISTER_BLOCK);
      out.bytes(registers);
    }
    writeBlocks(out, memory);
    writeVariables(out, variables);
    closeFrame(out, start);
  });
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

export interface FrameContents {
  readonly tracepoint: number;
  readonly fields: readonly Field[];
  /** The numbers of the state variables that fields hold, by the fields' indexes. */
  readonly variables: ReadonlyMap<number, number>;
  /** State variables, by number, that no field holds. */
  readonly addedVariables?: ((machine: Machine) => FrameBlocks["variables"]) | undefined;
  /** The pc is to be recorded even where no other register is. */
  readonly needsPc: boolean;
  /** Memory that comes before what the snapshot holds, in a frame that has registers. */
  readonly addedMemory?: ((machine: Machine, registers: Buffer) => MemoryBlock[]) | undefined;
}

const slotsOf = (fields: readonly Field[]): (Slot | undefined)[] =>
  fields.map((field) => ("term" in field ? slotOf(field.term) : undefined));

/** Half of a vector register counts, since that is where a `double` lies. */
export function registersIn(fields: readonly Field[]): Set<GdbRegister> {
  return new Set([PC, ...slotsOf(fields).flatMap((slot) => slot?.register ?? [])]);
}

/** For a snapshot that has `fields`: those of `known` in which no secret was masked. */
export function unmaskedAmong(known: Registers, fields: readonly Field[]): (machine: Machine) => Registers {
  const slots = slotsOf(fields);
  return (machine) => {
    const masked = machine.layout.slots.flatMap((field, at) =>
      slots[at] && machine.hasMasks(field) ? slots[at].register : [],
    );
    return masked.length > 0 ? new Set([...known].filter((it) => !masked.includes(it))) : known;
  };
}

export type FrameWriter = (out: ByteWriter, machine: Machine) => void;

/** Writes GDB's frames from the snapshots of one probe. A block of registers ends after `blockSize` bytes. */
export function frameWriter(contents: FrameContents, blockSize = REGISTER_BLOCK_SIZE): FrameWriter {
  const { tracepoint, fields, variables, addedVariables, needsPc, addedMemory } = contents;
  const slots = slotsOf(fields);
  const unfilled = needsPc || registersIn(fields).size > 1 ? UNFILLED.subarray(0, blockSize) : undefined;

  function writeRegisters(out: ByteWriter, machine: Machine, block: Buffer): void {
    out.byte(REGISTER_BLOCK);
    const start = out.length;
    out.bytes(block);
    out.view.setBigUint64(start + PC.offset, machine.hitPlace.pc, true);
    const { buffer } = out;
    for (let index = 0; index < slots.length; index++) {
      const [slot, field] = [slots[index], machine.layout.slots[index]!];
      if (!slot || machine.lengthOf(field) === NONE) continue;
      const [from, to, { bytes }] = [machine.startOf(field), start + slot.offset, machine];
      for (let byte = 0; byte < Math.min(slot.size, WORD); byte++) buffer[to + byte] = bytes[from + byte]!;
    }
    if (addedMemory) writeBlocks(out, addedMemory(machine, buffer.subarray(start, out.length)));
  }

  function valuesIn(machine: Machine): FrameBlocks["variables"] {
    const values = new Map<number, bigint>();
    machine.layout.slots.forEach((field, index) => {
      if (!variables.has(index) || !field.isWord || machine.lengthOf(field) === NONE) return;
      word.load(machine.view, machine.startOf(field), WORD);
      values.set(variables.get(index)!, bigintOf(word.low, word.high));
    });
    return values;
  }

  function writeFields(out: ByteWriter, machine: Machine): undefined {
    for (const field of machine.layout.memorySlots) {
      machine.eachKnownStretch(field, (from, to) => {
        word.load(machine.view, machine.start + field.offset, WORD);
        binaryStep("add")(word, from - machine.startOf(field), 0);
        writeMemory(out, word, machine.bytes, from, to);
      });
    }
    if (machine.compiler.walks.length > 0) machine.visitAllItems((item) => writeFields(out, item));
  }

  return (out, machine) => {
    const start = openFrame(out, tracepoint);
    if (unfilled) writeRegisters(out, machine, unfilled);
    writeFields(out, machine);
    if (variables.size > 0) writeVariables(out, valuesIn(machine));
    if (addedVariables) writeVariables(out, addedVariables(machine));
    closeFrame(out, start);
  };
}

/** The same frames, taken apart for a server. */
export function frameConverter(
  contents: FrameContents,
  known: ReadonlySet<GdbRegister> = registersIn(contents.fields),
): (frame: RawSnapshot) => TraceFrame {
  const write = frameWriter(contents);
  const unmaskedAt = unmaskedAmong(known, contents.fields);
  return (frame) => {
    const machine = new Machine(frame);
    const body = bytesOf((out) => write(out, machine)).subarray(HEADER.size);
    const blocks = decodeBlocks(body, REGISTER_BLOCK_SIZE)!;
    return { tracepoint: contents.tracepoint, pc: frame.pc, known: unmaskedAt(machine), ...blocks };
  };
}
