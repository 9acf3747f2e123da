import type { Command } from "commander";
import { usage } from "../model/error.js";
import { repeated } from "./options.js";

export interface SshFlags {
  readonly ssh?: readonly string[];
  readonly sudo?: boolean;
}

/** Gives --ssh to every command that has -p. `lazily` acts on it. */
export function withSshFlags(tracepin: Command): void {
  for (const command of tracepin.commands.filter(({ options }) => options.some(({ long }) => long === "--process"))) {
    command
      .option("--ssh <host>", "the target is on that machine; repeatable", repeated)
      .option("--sudo", "with --ssh: run as root there")
      .hook("preAction", () => {
        const { ssh, sudo } = command.opts<SshFlags>();
        if (sudo && !ssh) throw usage("--sudo is for the host of --ssh", "on this machine, run `sudo tracepin`");
      });
  }
}
