import { listProcesses, readCommand, readLink, readStatus } from "../../../system/proc.js";
import type { Candidate } from "./offers.js";

const LONGEST_DESCRIPTION = 60;

/** Ids once a digit is typed, and names otherwise. Those whose file we may not see are not ours to trace. */
export function processesFor(typed: string): Candidate[] {
  const pids = listProcesses().filter((pid) => pid !== process.pid && readLink(pid, "exe") !== undefined);
  const nameOf = (pid: number): string => readStatus(pid)?.get("Name") ?? "";
  const byId = (pid: number): Candidate => {
    return { word: String(pid), description: readCommand(pid).join(" ").slice(0, LONGEST_DESCRIPTION) };
  };
  if (/^\d+$/.test(typed)) return pids.map(byId);
  return [...new Set(pids.map(nameOf))].map((word) => ({ word }));
}
