import { SYSCALL } from "../generated/layout.js";
import { encode } from "./codegen/encode.js";
import { rax } from "./codegen/operands.js";

/** What signal handlers return into. Unwinders and debuggers know it by these very bytes. */
export const SIGRETURN_CODE = Buffer.concat([
  encode("Mov_rm64_imm32", [rax, SYSCALL.rt_sigreturn]),
  encode("Syscall", []),
]);

/** Its unwind data starts a byte early, which may be in the middle of another instruction. */
export function isSigreturn(functionBytes: Uint8Array): boolean {
  return [0, 1].some((skip) => SIGRETURN_CODE.every((byte, index) => functionBytes[skip + index] === byte));
}
