import { basename } from "node:path";
import { unlessFailed } from "../system/errno.js";
import { hasEnded, listProcesses, readCommand, readLink, readStatus } from "../system/proc.js";
import { errors } from "./errors.js";
import { programOfLoader, runsLoader } from "./ptrace/loader.js";

export function isNamed(pid: number, name: string): boolean {
  const status = readStatus(pid);
  if (hasEnded(status)) return false;
  const command = readCommand(pid);
  const matches = (path: string | undefined): boolean => path === name || (!!path && basename(path) === name);
  if (status?.get("Name") === name || [command[0], readLink(pid, "exe")].some(matches)) return true;
  return matches(programOfLoader(command)) && unlessFailed(() => runsLoader(pid)) === true;
}

/** A name is that of the program's file, of its first argument, or the one that `ps` shows. */
export function findProcess(target: number | string): number {
  if (typeof target === "number" || /^\d+$/.test(target)) {
    const pid = Number(target);
    const status = readStatus(pid);
    if (!status) throw errors.noSuchProcess(pid);
    if (status.get("Tgid") !== String(pid)) throw errors.notAProcess(pid, status.get("Tgid") ?? "");
    return pid;
  }
  return chooseOne(target, processesNamed(target));
}

export function processesNamed(name: string): number[] {
  return listProcesses().filter((pid) => pid !== process.pid && isNamed(pid, name));
}

export function chooseOne(name: string, found: readonly number[]): number {
  if (found.length === 0) throw errors.noProcessNamed(name);
  if (found.length === 1) return found[0]!;
  throw errors.severalProcesses(name, found.map(describeProcess));
}

export const describeProcess = (pid: number): string => `${pid}  ${readCommand(pid).join(" ")}`;

export function* withAncestors(pid: number): Generator<number> {
  for (let next = pid; next > 0; next = Number(readStatus(next)?.get("PPid"))) yield next;
}
