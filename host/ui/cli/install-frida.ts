// Run by scripts/setup for the tests and the benchmarks, so that their first run with --agent does not wait for this.

import { installedHelpers, installWheel } from "../../agent/helper/install.js";
import { report } from "../../command/failure.js";
import { say } from "../../command/streams.js";

if (installedHelpers().length === 0) {
  say("setup: installing Frida");
  await installWheel().catch((error: unknown) => (process.exitCode = report(error)));
}
