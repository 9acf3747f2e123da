import { refuseOtherMachines } from "../process/refusals.js";
import { HostProcesses } from "../remote/host-processes.js";
import { Program, type ProgramOptions } from "../symbols/program.js";
import { remoteHost } from "./machine.js";

/** What a process has loaded, on this machine or on the host of --ssh. */
export function programOfProcess(pid: number, options: ProgramOptions): Program {
  const host = remoteHost();
  if (!host) refuseOtherMachines(pid);
  return Program.ofProcess(pid, options, host && new HostProcesses(host));
}
