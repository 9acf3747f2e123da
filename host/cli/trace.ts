import { TracepinError } from "../model/error.js";
import type { Session } from "../target/session.js";
import { snapshotJson, snapshotText } from "../values/snapshot.js";
import { type RunFlags, runSession } from "./running.js";
import { print } from "./streams.js";

export async function run(command: readonly string[], flags: RunFlags & { readonly json?: boolean }): Promise<void> {
  const { json = false, ...runFlags } = flags;
  if (flags.output === "-") {
    throw new TracepinError("usage", "`trace` prints snapshots on stdout, so the trace cannot go there too", [
      "use `tracepin record -o -`, or name a file",
    ]);
  }
  const consume = async (session: Session): Promise<void> => {
    for await (const frames of session.batches()) {
      if (!(await print(frames, json ? snapshotJson : snapshotText))) return;
    }
  };
  await runSession({ command, flags: runFlags, output: flags.output, ownsStdout: json, consume });
}
