// What `list` and `scope` share: (PROGRAM | -p PID), then perhaps one more operand.

import { existsSync } from "node:fs";
import which from "which";
import { usage } from "../../model/error.js";
import { findProcess } from "../../process/find-process.js";
import { refuseOtherMachines } from "../../process/refusals.js";
import { Program } from "../../symbols/program.js";

export interface SubjectFlags {
  readonly process?: string;
  readonly debugDir?: readonly string[];
  readonly json?: boolean;
}

export function splitOperands(
  operands: readonly string[],
  flags: SubjectFlags,
): { subject: Inspected; operand?: string } {
  const [file, ...rest] = flags.process === undefined ? operands : [undefined, ...operands];
  if (rest.length > 1) {
    throw usage(`too many arguments, from \`${rest[1]}\` on`, "a glob needs quotes, as in 'Py*'");
  }
  if (flags.process !== undefined) return { subject: { process: flags.process }, operand: rest[0] };
  if (file === undefined) throw usage("name a program's file, or a process with -p");
  const path = existsSync(file) ? file : (which.sync(file, { nothrow: true }) ?? file);
  return { subject: { file: path }, operand: rest[0] };
}

export async function withProgram(
  subject: Inspected,
  flags: SubjectFlags,
  use: (program: Program) => Promise<void>,
): Promise<void> {
  const program = openProgram(subject, flags.debugDir ?? []);
  try {
    await use(program);
  } finally {
    program.close();
  }
}

export type Inspected = { readonly process: string } | { readonly file: string };

export function openProgram(subject: Inspected, debugDirectories: readonly string[]): Program {
  if ("file" in subject) return Program.ofFile(subject.file, { debugDirectories });
  const pid = findProcess(subject.process);
  refuseOtherMachines(pid);
  return Program.ofProcess(pid, { debugDirectories });
}
