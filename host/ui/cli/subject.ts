// What `list` and `scope` share: (PROGRAM | -p PID), then perhaps one more operand.

import { existsSync } from "node:fs";
import which from "which";
import { findProcess, remoteHost } from "../../command/machine.js";
import { programOfProcess } from "../../command/process-program.js";
import { usage } from "../../model/error.js";
import { Program } from "../../symbols/program.js";

export interface SubjectFlags {
  readonly process?: string;
  readonly debugDir?: readonly string[];
  readonly types?: readonly string[];
  readonly json?: boolean;
}

/** There is no file where `-p` names a process. */
export function splitOperands(operands: readonly string[], flags: SubjectFlags): [file?: string, operand?: string] {
  const [file, operand, extra] = flags.process === undefined ? operands : [undefined, ...operands];
  if (extra !== undefined) throw usage(`too many arguments, from \`${extra}\` on`, "a glob needs quotes, as in 'Py*'");
  if ((flags.process ?? file) === undefined) throw usage("name a program's file, or a process with -p");
  if (file !== undefined && remoteHost()) throw usage("with --ssh, name a process with -p");
  return [file, operand];
}

function openProgram(file: string, { process: target, debugDir: debugDirectories = [], types }: SubjectFlags): Program {
  if (target === undefined)
    return Program.ofFile(existsSync(file) ? file : (which.sync(file, { nothrow: true }) ?? file), {
      debugDirectories,
      types,
    });
  return programOfProcess(findProcess(target), { debugDirectories, types });
}

export async function withSubject<T>(file = "", flags: SubjectFlags, use: (program: Program) => T): Promise<T> {
  const program = openProgram(file, flags);
  try {
    return await use(program);
  } finally {
    program.close();
  }
}
