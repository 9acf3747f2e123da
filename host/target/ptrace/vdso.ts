// The few instructions that tracepin needs in a process before it can map anything. They live in the unused end of the
// vDSO, which every process has, and which is no part of any file.

import { advance, type LiveAddress } from "../../model/address.js";
import type { Mapping } from "../../system/maps.js";
import type { ProcessMemory } from "../../system/process-memory.js";
import { encode } from "../../x86/encode.js";
import { rax, rdi } from "../../x86/operands.js";
import { SIGRETURN_CODE } from "../../x86/sigreturn.js";
import { errors } from "../errors.js";

const MAKE_SYSTEM_CALL = Buffer.concat([encode("Syscall", []), encode("Retnq", [])]);
const CALL_STUB = Buffer.concat([MAKE_SYSTEM_CALL, encode("Mov_r64_rm64", [rdi, rax]), SIGRETURN_CODE]);
/** Before the stub for calls. */
const SPARE_SIZE = 32;

export class VdsoRoom {
  /** Makes the system call in rax, and returns. */
  readonly systemCall: LiveAddress;
  /** Moves rax to rdi, and ends in rt_sigreturn. */
  readonly returnAddress: LiveAddress;
  /** Room for a few more instructions. */
  readonly spare: LiveAddress;

  /** Changes nothing. */
  constructor(
    pid: number,
    mappings: readonly Mapping[],
    readonly memory: ProcessMemory,
  ) {
    const vdso = mappings.find(({ path }) => path === "[vdso]");
    if (!vdso) throw errors.noVdso(pid);
    this.systemCall = advance(vdso.end, -CALL_STUB.length);
    this.returnAddress = advance(this.systemCall, MAKE_SYSTEM_CALL.length);
    this.spare = advance(this.systemCall, -SPARE_SIZE);
    const found = memory.read(this.spare, SPARE_SIZE + CALL_STUB.length);
    const isOurs = found.subarray(SPARE_SIZE).equals(CALL_STUB);
    if (!isOurs && found.some((byte) => byte !== 0)) throw errors.noVdso(pid);
  }

  writeCallStub(): void {
    this.memory.write(this.systemCall, CALL_STUB);
  }
}
