import { constants } from "node:os";

/** In the order of GDB's own numbers, from 1, which are the same on every system. */
const NAMES = (
  "HUP INT QUIT ILL TRAP ABRT EMT FPE KILL BUS SEGV SYS PIPE ALRM TERM URG STOP TSTP CONT CHLD TTIN TTOU IO XCPU XFSZ " +
  "VTALRM PROF WINCH LOST USR1 USR2 PWR"
).split(" ");
const UNKNOWN = 143;

export function gdbSignalOf(signal: number): number {
  return NAMES.findIndex((name) => constants.signals[`SIG${name}` as NodeJS.Signals] === signal) + 1 || UNKNOWN;
}
