// A thread in a signal handler has more program counters than its registers show: each frame on its stack holds one.

import { SIGNAL_FRAME, XSAVE, XSAVE_DESCRIPTION } from "../../generated/layout.js";
import { advance, contains, liveAddress, type LiveAddress, roundUp } from "../../model/address.js";
import { WORD } from "../../model/record-layout.js";
import { GENERAL_REGISTERS } from "../../model/registers.js";
import { firstIndexWhere } from "../../model/search.js";
import type { Mapping } from "../../system/maps.js";
import type { ProcessMemory } from "../../system/process-memory.js";
import { packWord } from "../struct.js";
import type { Registers } from "./thread.js";

/** The selectors cs, gs, fs and ss of every 64-bit thread, as the kernel stores them. */
const SELECTORS = Buffer.from(Uint16Array.of(0x33, 0, 0, 0x2b).buffer);
const XSAVE_ALIGNMENT = 64;
const DEEPEST_SEARCH = 1n << 20n;
/** No alternate stack has these flags, so sigreturn leaves the thread's as it is. */
const INVALID_STACK_FLAGS = 4;
/** Where AMX's tiles start. A thread that has not asked for them has no room for them in a frame. */
const AMX_TILES = { offset: 2816, feature: 1n << 18n };

export interface SignalFrame {
  readonly address: LiveAddress;
  readonly pc: LiveAddress;
  readonly eflags: bigint;
  readonly mask: bigint;
}

export function mappingAt(mappings: readonly Mapping[], address: LiveAddress): Mapping | undefined {
  const mapping = mappings[firstIndexWhere(mappings, ({ end }) => end > address)];
  return mapping && contains(mapping, address) ? mapping : undefined;
}

/** A frame knows its own address, by its pointer to the state above it, and holds its mask twice. */
function isFrame(frame: Buffer, address: LiveAddress): boolean {
  const gap = frame.readBigUInt64LE(SIGNAL_FRAME.fpstate) - address - BigInt(SIGNAL_FRAME.size);
  const sameMasks = frame.readBigUInt64LE(SIGNAL_FRAME.oldmask) === frame.readBigUInt64LE(SIGNAL_FRAME.mask);
  return sameMasks && gap >= 0n && gap < XSAVE_ALIGNMENT;
}

/** May include the remains of a handler that has returned, where nothing has written over them since. */
export function findSignalFrames(memory: ProcessMemory, mappings: readonly Mapping[], rsp: bigint): SignalFrame[] {
  const frames: SignalFrame[] = [];
  const searched: { start: LiveAddress; end: LiveAddress }[] = [];
  const stackPointers = [liveAddress(rsp)];
  for (const top of stackPointers) {
    const mapping = mappingAt(mappings, top);
    if (!mapping || searched.some((range) => contains(range, top))) continue;
    // A handler that has just returned has popped the frame's first word.
    const start = top > mapping.start ? advance(top, -WORD) : top;
    const stack = memory.read(
      start,
      Number(mapping.end - start < DEEPEST_SEARCH ? mapping.end - start : DEEPEST_SEARCH),
    );
    searched.push({ start, end: advance(start, stack.length) });
    for (let found: number = SIGNAL_FRAME.cs; (found = stack.indexOf(SELECTORS, found)) >= 0; found++) {
      const frame = stack.subarray(found - SIGNAL_FRAME.cs);
      const address = advance(start, found - SIGNAL_FRAME.cs);
      if (frame.length < SIGNAL_FRAME.size || !isFrame(frame, address)) continue;
      const pc = liveAddress(frame.readBigUInt64LE(SIGNAL_FRAME.rip));
      const eflags = frame.readBigUInt64LE(SIGNAL_FRAME.eflags);
      frames.push({ address, pc, eflags, mask: frame.readBigUInt64LE(SIGNAL_FRAME.mask) });
      // The handler may run on a stack of its own.
      stackPointers.push(liveAddress(frame.readBigUInt64LE(SIGNAL_FRAME.rsp)));
    }
  }
  return frames;
}

export function changeFrame(
  memory: ProcessMemory,
  frame: SignalFrame,
  field: "rip" | "eflags" | "mask",
  value: bigint,
): void {
  const bytes = packWord(value);
  memory.write(advance(frame.address, SIGNAL_FRAME[field]), bytes);
  if (field === "mask") memory.write(advance(frame.address, SIGNAL_FRAME.oldmask), bytes);
}

export interface ThreadState {
  readonly registers: Registers;
  readonly extended: Buffer;
  readonly mask: bigint;
}

/** As ptrace gives it, the area names its features in the place where a frame describes it. */
function describedForFrame(extended: Buffer): Buffer {
  const usesTiles = (extended.readBigUInt64LE(XSAVE.features_in_use) & AMX_TILES.feature) !== 0n;
  const size = usesTiles ? extended.length : Math.min(extended.length, AMX_TILES.offset);
  const area = Buffer.concat([extended.subarray(0, size), Buffer.from(Uint32Array.of(XSAVE.FP_XSTATE_MAGIC2).buffer)]);
  const description = area.subarray(XSAVE.description);
  description.writeBigUInt64LE(extended.readBigUInt64LE(XSAVE.description), XSAVE_DESCRIPTION.xfeatures);
  description.writeUInt32LE(XSAVE.FP_XSTATE_MAGIC1, XSAVE_DESCRIPTION.magic1);
  description.writeUInt32LE(area.length, XSAVE_DESCRIPTION.extended_size);
  description.writeUInt32LE(size, XSAVE_DESCRIPTION.xstate_size);
  return area;
}

/** A frame below `top` from which rt_sigreturn restores `state`. Its address is a stack pointer fit for a call. */
export function buildFrame(
  { registers, extended, mask }: ThreadState,
  returnAddress: LiveAddress,
  top: LiveAddress,
): { address: LiveAddress; bytes: Buffer } {
  const area = describedForFrame(extended);
  const areaAddress = advance(top, -area.length) & -BigInt(XSAVE_ALIGNMENT);
  const frame = Buffer.alloc(roundUp(SIGNAL_FRAME.size, XSAVE_ALIGNMENT) + WORD);
  frame.writeBigUInt64LE(returnAddress, SIGNAL_FRAME.return_address);
  frame.writeUInt32LE(XSAVE.UC_FP_XSTATE, SIGNAL_FRAME.flags);
  frame.writeUInt32LE(INVALID_STACK_FLAGS, SIGNAL_FRAME.stack_flags);
  for (const name of [...GENERAL_REGISTERS, "rip", "eflags"] as const) {
    frame.writeBigInt64LE(registers[name], SIGNAL_FRAME[name]);
  }
  SELECTORS.copy(frame, SIGNAL_FRAME.cs);
  frame.writeBigUInt64LE(areaAddress, SIGNAL_FRAME.fpstate);
  frame.writeBigUInt64LE(mask, SIGNAL_FRAME.mask);
  return { address: liveAddress(areaAddress - BigInt(frame.length)), bytes: Buffer.concat([frame, area]) };
}
