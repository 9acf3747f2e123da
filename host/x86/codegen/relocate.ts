// Writes a displaced instruction into a trampoline, so that it does there what it did in its own place.

import iced = require("iced-x86");
import { advance, liveAddress, type LiveAddress } from "../../model/address.js";
import { HALF_WORD, WORD } from "../../model/record-layout.js";
import { type Assembler, Label, type Destination } from "./assembler.js";
import { encode, encodeInstruction } from "./encode.js";
import { RELATIVE } from "./operands.js";

function decodeAt(bytes: Uint8Array, address: LiveAddress): { decoded: iced.Instruction; displacementAt: number } {
  const decoder = new iced.Decoder(64, bytes, iced.DecoderOptions.None);
  decoder.ip = address;
  const decoded = decoder.decode();
  const offsets = decoder.getConstantOffsets(decoded);
  const displacementAt = offsets.displacementOffset;
  offsets.free();
  decoder.free();
  return { decoded, displacementAt };
}

/** The callee, and any unwinder, sees the return address that the call in its own place would have pushed. */
function pushReturnAddress(code: Assembler, address: LiveAddress): void {
  // If the stack is full, this faults with the registers as they were.
  code.relative(encode("Push_rm64", [RELATIVE]), code.deferWord(address));
}

function callAsJump(call: iced.Instruction, address: LiveAddress): Uint8Array {
  const jump = call.clone();
  jump.code = iced.Code.Jmp_rm64;
  if (jump.memoryBase === iced.Register.RSP) {
    jump.memoryDisplacement += BigInt(WORD);
    jump.memoryDisplSize = WORD;
  }
  return encodeInstruction(jump, address);
}

/** `loop` and `jrcxz` have no long form, so they branch to a jump. */
function branchByWayOfJump(code: Assembler, bytes: Uint8Array, target: Destination): void {
  const taken = new Label();
  const notTaken = new Label();
  code.relative(bytes, taken, 1);
  code.jmp(notTaken);
  code.bind(taken);
  code.jmp(target);
  code.bind(notTaken);
}

/** `redirect` replaces the target of a direct branch. For an indirect call, gives the place of its jump, which may fault. */
export function relocate(
  code: Assembler,
  bytes: Uint8Array,
  address: LiveAddress,
  redirect?: Destination,
): Label | undefined {
  const { decoded, displacementAt } = decodeAt(bytes, address);
  if (decoded.isCallNear || decoded.isCallNearIndirect) pushReturnAddress(code, advance(address, bytes.length));

  const jump = decoded.isCallNearIndirect ? code.bind() : undefined;
  if (jump) {
    relocate(code, callAsJump(decoded, address), address);
  } else if (decoded.op0Kind === iced.OpKind.NearBranch64) {
    const target = redirect ?? liveAddress(decoded.nearBranchTarget);
    if (decoded.isCallNear || decoded.isJmpShortOrNear) {
      code.jmp(target);
    } else if (decoded.isJcxShort || decoded.isLoop || decoded.isLoopcc) {
      branchByWayOfJump(code, bytes, target);
    } else {
      const near = decoded.clone();
      near.asNearBranch();
      code.relative(encodeInstruction(near, address), target);
    }
  } else if (decoded.isIpRelMemoryOperand) {
    code.relative(bytes, liveAddress(decoded.ipRelMemoryAddress), HALF_WORD, displacementAt);
  } else {
    code.data(bytes);
  }
  decoded.free();
  return jump;
}
