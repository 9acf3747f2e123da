import iced = require("iced-x86");
import type { ElfFile } from "./elf/elf-file.js";
import type { Span } from "./span.js";

const LONGEST_INSTRUCTION = 15;

/** What `look` makes of the instruction at an address. The instruction does not outlive the call. */
export function withInstruction<T>(file: ElfFile, address: number, look: (instruction: iced.Instruction) => T): T {
  const { Decoder, DecoderOptions } = iced;
  const decoder = new Decoder(64, file.readAt(address, LONGEST_INSTRUCTION).bytes, DecoderOptions.None);
  decoder.ip = BigInt(address);
  const instruction = decoder.decode();
  try {
    return look(instruction);
  } finally {
    instruction.free();
    decoder.free();
  }
}

/** In the order of their addresses. Each is good until the next is asked for. */
export function* instructionsIn(file: ElfFile, { start, end }: Span): Generator<iced.Instruction> {
  const { Decoder, DecoderOptions, Instruction } = iced;
  const decoder = new Decoder(64, file.readAt(start, end - start).bytes, DecoderOptions.None);
  const instruction = new Instruction();
  decoder.ip = BigInt(start);
  try {
    while (decoder.canDecode) {
      decoder.decodeOut(instruction);
      yield instruction;
    }
  } finally {
    instruction.free();
    decoder.free();
  }
}
