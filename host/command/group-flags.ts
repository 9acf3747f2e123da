// --container and --cgroup. They become -p before a command runs, so no command need know of them.

import type { Command, Option } from "commander";
import { usage } from "../model/error.js";
import { repeated } from "./options.js";

export interface GroupFlags {
  readonly container?: readonly string[];
  readonly cgroup?: readonly string[];
  /** Set where either is given. */
  readonly areOfGroup?: boolean | undefined;
}

interface Flags extends GroupFlags {
  readonly process?: string | readonly string[];
  readonly ssh?: readonly string[];
}

function addGroupFlags(command: Command, processOption: Option): void {
  const needsTarget = processOption.mandatory;
  processOption.makeOptionMandatory(false);
  command
    .option("--container <name>", "the processes in a Docker, Podman or CRI container; -p chooses among them", repeated)
    .option("--cgroup <path>", "the processes in a cgroup and below it; -p chooses among them", repeated)
    .hook("preAction", async () => {
      const flags = command.opts<Flags>();
      if (!flags.container && !flags.cgroup) {
        if (needsTarget && flags.process === undefined) throw usage("name a process with -p, --container or --cgroup");
        return;
      }
      command.setOptionValue("areOfGroup", true);
      // With --ssh they are looked for once the host has been reached.
      if (!flags.ssh) await (await import("./group-targets.js")).findGroupTargets(command);
    });
}

/** Gives the flags to every command that has -p. */
export function withGroupFlags(tracepin: Command): void {
  for (const command of tracepin.commands) {
    const processOption = command.options.find(({ long }) => long === "--process");
    if (processOption) addGroupFlags(command, processOption);
  }
}
