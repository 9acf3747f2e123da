// Hands what this process was started with to another Node: one that replaces it, or the run of `--background`.

import { writeFileSync } from "node:fs";
import { cStrings, libc, SystemError } from "../system/libc.js";
import { encodeRecord, rawCommand, RECORD_NAME, RECORD_VARIABLE, startingState } from "./inheritance.js";

const F_SETFD = 2;
const FD_CLOEXEC = 1;
const MFD_CLOEXEC = 1;

const createMemoryFile = libc.func("int memfd_create(str name, unsigned int flags)");
const fcntl = libc.func("int fcntl(int descriptor, int command, long argument)");
const execve = libc.func("int execve(str path, void **argv, void **environment)");

export function setCloseOnExec(descriptor: number, closes: boolean): void {
  fcntl(descriptor, F_SETFD, closes ? FD_CLOEXEC : 0);
}

/** Gives a descriptor, which is closed by an exec. */
export function openRecord(): number {
  const record = createMemoryFile(RECORD_NAME, MFD_CLOEXEC) as number;
  if (record < 0) throw new SystemError("memfd_create");
  writeFileSync(record, encodeRecord());
  return record;
}

/** Runs the same command in this process again, with one more flag for Node and these variables. */
export function restart(flag: string, variables: Readonly<Record<string, string>>): never {
  const [name, ...words] = rawCommand(process.pid);
  const record = openRecord();
  const environment = { ...process.env, ...variables, [RECORD_VARIABLE]: record };
  const entries = Object.entries(environment).map(([variable, value]) => `${variable}=${value}`);
  // Node has marked what it inherited close-on-exec.
  for (const descriptor of [...startingState().descriptors, record]) setCloseOnExec(descriptor, false);
  execve(process.execPath, cStrings([name!, flag, ...words]), cStrings(entries));
  throw new SystemError("execve");
}
