import { errors } from "../../analysis/errors.js";
import type { TreeOptions } from "../../analysis/tree.js";
import { type RunFlags, runSession } from "../../command/running.js";
import { print } from "../../command/streams.js";
import { usage } from "../../model/error.js";
import { snapshotJson, snapshotText } from "../../trace/values/snapshot.js";
import type { Session } from "../../tracer/session.js";

type Flags = RunFlags & TreeOptions & { readonly json?: boolean; readonly tree?: boolean };
type Consumer = (session: Session) => Promise<void>;

function snapshotPrinter({ json }: Flags): Consumer {
  return async (session) => {
    for await (const frames of session.batches()) {
      if (!(await print(frames, json ? snapshotJson : snapshotText))) return;
    }
  };
}

async function treePrinter(flags: Flags): Promise<Consumer> {
  const { LiveTree } = await import("../../analysis/live-tree.js");
  return async (session) => {
    const tree = new LiveTree(session.catalogue, flags);
    for await (const frames of session.batches()) if (!(await print(tree.add(frames), String))) return;
    await print(tree.end(), String);
  };
}

export async function run(command: readonly string[], flags: Flags): Promise<void> {
  const { json = false, tree = false, depth, minDuration, ...runFlags } = flags;
  if (!tree && (depth ?? minDuration) !== undefined) throw errors.limitWithoutTree();
  if (flags.output === "-") {
    throw usage(
      "`trace` prints snapshots on stdout, so the trace cannot go there too",
      "use `tracepin record -o -`, or name a file",
    );
  }
  const consume = tree ? await treePrinter(flags) : snapshotPrinter(flags);
  await runSession({
    command,
    flags: { ...runFlags, bothEnds: tree },
    output: flags.output,
    ownsStdout: json,
    consume,
  });
}
