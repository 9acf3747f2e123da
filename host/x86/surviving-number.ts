// A `syscall` overwrites its number with its result. But the code that passed the number in often still holds a copy, by
// which the return of a call that began before the run can be told.

import iced = require("iced-x86");
import { binary, select } from "../model/arithmetic.js";
import { WORD } from "../model/record-layout.js";
import { load, plus, register, type Term } from "../model/term.js";
import { endOf, wholeOf } from "./decode.js";
import { indexOfInstruction, type ModuleCode } from "./module-code.js";
import { FunctionFlow, withDecoded } from "./register-origins.js";
import { writtenBy } from "./register-use.js";
import { findBranchesTo } from "./slot-calls.js";
import { registerName } from "./step-terms.js";

const { Mnemonic, OpKind, Register } = iced;

/** A C library's routine for calls that can be cancelled has one or two. `syscall(2)` has many, and keeps no copy. */
const MOST_CALLERS = 2;
const LONGEST_WALK = 32;

/** What is known at one instruction, on the way back from the `syscall`. */
interface Trail {
  /** The register that holds the number here. */
  holder: iced.Register;
  /** The registers that change between here and the return from the kernel. */
  readonly changed: Set<iced.Register>;
  /** The stack pointer here, less that at the `syscall`. */
  height: number;
  /** The offsets, from the stack pointer at the `syscall`, of the stores to the stack since here. */
  readonly stored: Set<number>;
}

/** Goes back over one instruction. A term is the number; `lost` ends the search. */
function stepBack(decoded: iced.Instruction, trail: Trail): Term | "lost" | undefined {
  const { mnemonic, op0Kind, op1Kind } = decoded;
  const written = writtenBy(decoded).map(wholeOf);
  if (mnemonic === Mnemonic.Push) {
    trail.stored.add(trail.height);
    trail.height += WORD;
    return undefined;
  }
  if (written.includes(Register.RSP)) return "lost";
  const isInStack = decoded.memoryBase === Register.RSP && decoded.memoryIndex === Register.None;
  const offset = trail.height + Number(BigInt.asIntN(64, decoded.memoryDisplacement));
  if (op0Kind === OpKind.Memory && isInStack) trail.stored.add(offset);
  for (const it of written) trail.changed.add(it);
  if (!written.includes(trail.holder)) return undefined;
  if (mnemonic !== Mnemonic.Mov || iced.RegisterExt.isGPR8(decoded.op0Register)) return "lost";
  if (op1Kind === OpKind.Memory && isInStack && !trail.stored.has(offset)) return load(plus(register("rsp"), offset));
  if (op1Kind !== OpKind.Register) return "lost";
  trail.holder = wholeOf(decoded.op1Register);
  return trail.changed.has(trail.holder) ? undefined : register(registerName(trail.holder));
}

/** Follows the only way to an instruction backwards. A number is the address of the function's start, where it leads. */
function followBack(flow: FunctionFlow, from: number, trail: Trail): Term | "lost" | number {
  for (let [index, steps] = [from, 0]; steps < LONGEST_WALK; steps++) {
    const { address } = flow.code.instructions[index]!;
    const branches = flow.branchesTo(address);
    const [previous, other] = flow.isFallenInto(index) ? [index - 1, ...branches] : branches;
    if (previous === undefined) return address;
    if (flow.computedJumps.length > 0 && flow.module.isBranchTarget(flow.code, index)) return "lost";
    const instruction = flow.code.instructions[previous]!;
    if (index === 0 || other !== undefined || !["next", "branch", "jump"].includes(instruction.flow)) return "lost";
    const found = withDecoded(flow.module, instruction, (decoded) => stepBack(decoded, trail));
    if (found) return found;
    index = previous;
  }
  return "lost";
}

/** The number of the `syscall` at `address`, just after it. `otherwise` is for a caller that was not found. */
export function survivingNumber(
  module: ModuleCode,
  address: number,
  addressTerm: (address: number) => Term,
  otherwise: Term,
): Term | undefined {
  const code = module.functionAt(address)!;
  const [flow, index] = [new FunctionFlow(module, code), indexOfInstruction(code, address)];
  const changed = new Set([Register.RAX, Register.RCX, Register.R11]);
  const trail: Trail = { holder: Register.RAX, changed, height: 0, stored: new Set() };
  const own = followBack(flow, index, trail);
  if (typeof own !== "number") return own === "lost" ? undefined : own;

  const calls = findBranchesTo(module, new Set([own]));
  if (calls.length === 0 || calls.length > MOST_CALLERS) return undefined;
  const returnAddress = load(plus(register("rsp"), trail.height));
  return calls.reduce<Term | undefined>((others, call) => {
    const caller = new FunctionFlow(module, module.functionAt(call.address)!);
    if (!others || call.flow !== "call") return undefined;
    const inCaller = {
      ...trail,
      changed: new Set(changed),
      stored: new Set(trail.stored),
      height: trail.height + WORD,
    };
    const found = followBack(caller, indexOfInstruction(caller.code, call.address), inCaller);
    if (typeof found !== "object") return undefined;
    return select(binary("equal", returnAddress, addressTerm(endOf(call))), found, others);
  }, otherwise);
}
