import { Argument, type Command } from "commander";
import { lazily } from "../../../command/options.js";

export function defineInstallationCommands(tracepin: Command): void {
  tracepin
    .command("doctor")
    .description("check this machine, and say how to mend what is missing")
    .action(lazily(() => import("../doctor.js")));
  tracepin
    .command("completion")
    .description("print the script that makes Tab complete tracepin's commands")
    .addArgument(new Argument("<shell>", "the shell that will read it").choices(["bash", "zsh", "fish"]))
    .action(lazily(() => import("../completion.js")));
  tracepin
    .command("complete", { hidden: true })
    .argument("<before>", "a command line, up to the cursor")
    .argument("[after]", "the rest of it", "")
    .action(lazily(() => import("../complete.js")));
}
