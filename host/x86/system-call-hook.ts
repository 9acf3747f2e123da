// The code that runs just before a watched `syscall`, which loses rcx and r11 anyway.

import type { LiveAddress } from "../model/address.js";
import { type GeneralRegister, RED_ZONE } from "../model/registers.js";
import { type Assembler, Label } from "./assembler.js";
import type { RuntimeSymbol, Surroundings } from "./hit-frame.js";
import { at, ecx, edx, general, r10, r8, rax, rcx, rsp } from "./operands.js";
import { PROCESS_CALLS, SIGNAL_CALLS } from "./system-calls.js";

const PARAMETERS: readonly GeneralRegister[] = ["rdi", "rsi", "rdx", "r8", "r9", "r10"];

/** Runs `emit` only where eax is one of `numbers`, and keeps the flags. */
function onSystemCalls(code: Assembler, numbers: readonly number[], emit: () => void): void {
  const matched = new Label();
  const other = new Label();
  for (const number of numbers) {
    code.lea(ecx, at(rax, -number));
    code.jumpIfRcxZero(matched);
  }
  code.jmp(other);
  code.bind(matched);
  emit();
  code.bind(other);
}

function save(code: Assembler): void {
  code.lea(rsp, at(rsp, -RED_ZONE));
  code.emit("Pushfq");
  for (const name of PARAMETERS) code.push(general[name]);
  code.push(rax);
}

/** The call's number goes to `numberTo`: rcx drops it, and leaves a result in rax. */
function restore(code: Assembler, numberTo = rax): void {
  code.pop(numberTo);
  for (const name of PARAMETERS.toReversed()) code.pop(general[name]);
  code.emit("Popfq");
  code.lea(rsp, at(rsp, RED_ZONE));
}

/** `afterCall` is given where the signal guard is in, and may make a call in the program's place. */
export function emitSystemCallHook(code: Assembler, surroundings: Surroundings, afterCall?: LiveAddress): void {
  const call = (symbol: RuntimeSymbol): void => {
    code.mov(rax, surroundings.addressOf(symbol));
    code.emit("Call_rm64", rax);
  };
  onSystemCalls(code, PROCESS_CALLS, () => {
    save(code);
    code.mov(rcx, rax);
    call("before_system_call");
    restore(code);
  });
  if (afterCall === undefined) return;
  onSystemCalls(code, SIGNAL_CALLS, () => {
    const notMade = new Label();
    save(code);
    code.mov(rcx, r10);
    code.mov(r8, rax);
    call("guarded_system_call");
    code.test(edx, edx);
    code.jumpIf("e", notMade);
    restore(code, rcx);
    code.jmp(afterCall);
    code.bind(notMade);
    restore(code);
  });
}
