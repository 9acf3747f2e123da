// Finds the instructions that name each function, by reading bytes. Those that only look like one seldom name a start.

import type { CodeImage } from "../model/code-image.js";

const [CALL, JUMP, SHORT_JUMP, LEA, TWO_BYTE_OPCODE] = [0xe8, 0xe9, 0xeb, 0x8d, 0x0f];
const [BRANCH, SHORT_BRANCH, CONDITION_BITS] = [0x80, 0x70, 0x0f];
const [MODRM_RIP_RELATIVE, MODRM_REGISTER_BITS] = [0x05, 0x38];
const DISPLACEMENT = 4;

export interface FunctionReference {
  /** A `jump` may be conditional. An `address` is loaded into a register. */
  readonly kind: "call" | "jump" | "address";
  /** The address of the next instruction. */
  readonly end: number;
}

/** Of an instruction whose last two bytes before a 32-bit displacement are these. */
function kindOf(previous: number, last: number): FunctionReference["kind"] | undefined {
  if (last === CALL) return "call";
  if (last === JUMP || (previous === TWO_BYTE_OPCODE && (last & ~CONDITION_BITS) === BRANCH)) return "jump";
  return previous === LEA && (last & ~MODRM_REGISTER_BITS) === MODRM_RIP_RELATIVE ? "address" : undefined;
}

/** By the function's start. */
export function findFunctionReferences({ functions, segments }: CodeImage): Map<number, FunctionReference[]> {
  const found = new Map(Array.from(functions.starts, (start): [number, FunctionReference[]] => [start, []]));
  for (const segment of segments.filter((it) => it.executable)) {
    const bytes = Buffer.from(segment.bytes.buffer, segment.bytes.byteOffset, segment.bytes.length);
    const base = Number(segment.address);
    for (let field = 1; field + DISPLACEMENT <= bytes.length; field++) {
      const last = bytes[field - 1]!;
      const kind = kindOf(bytes[field - 2] ?? 0, last);
      if (!kind && last !== SHORT_JUMP && (last & ~CONDITION_BITS) !== SHORT_BRANCH) continue;
      const end = base + field + (kind ? DISPLACEMENT : 1);
      found.get(end + (kind ? bytes.readInt32LE(field) : bytes.readInt8(field)))?.push({ kind: kind ?? "jump", end });
    }
  }
  return found;
}
