import { errors } from "./errors.js";
import type { Position } from "./syntax.js";

// prettier-ignore
export const ACTION_NAMES = [
  "trace", "print", "tracemem", "printf", "printa", "trunc", "clear", "normalize", "denormalize", "setopt", "exit",
] as const;

export type ActionName = (typeof ACTION_NAMES)[number];

// prettier-ignore
const DESTRUCTIVE = [
  "system", "stop", "raise", "copyout", "copyoutstr", "breakpoint", "panic", "chill", "freopen", "pidresume",
];
const SPECULATIVE = ["speculation", "speculate", "commit", "discard"];
/** Each has a twin for the process, with `u` in front. */
const KERNEL_TWINS = ["stack", "func", "sym", "mod"];
const KERNEL = /^(mutex_|rw_|msg(d?)size$|progenyof$|getf$|getm(aj|in)or$|ddi_pathname$)/;

export function refuseUnsupportedAction(name: string, at: Position): void {
  if (DESTRUCTIVE.includes(name)) throw errors.destructive(at, name);
  if (SPECULATIVE.includes(name)) throw errors.unsupported(at, name, "keep what may be wanted in self-> variables");
  if (KERNEL_TWINS.includes(name)) throw errors.kernelData(at, name, `u${name} is that of the process`);
  if (KERNEL.test(name)) throw errors.kernelData(at, name);
}
