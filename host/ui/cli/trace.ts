import { errors } from "../../analysis/errors.js";
import type { LiveTree } from "../../analysis/live-tree.js";
import { RowPicker } from "../../analysis/selection.js";
import type { TreeOptions } from "../../analysis/tree.js";
import { type RunFlags, runSession } from "../../command/running.js";
import { print } from "../../command/streams.js";
import { usage } from "../../model/error.js";
import { ChunkRows } from "../../trace/unpack.js";
import type { Session } from "../../tracer/session.js";
import { SnapshotPrinter } from "./snapshot-printer.js";

type Flags = RunFlags & TreeOptions & { readonly json?: boolean; readonly tree?: boolean };

async function printSnapshots(session: Session, flags: Flags): Promise<void> {
  const [printer, rows] = [new SnapshotPrinter(new RowPicker([], {}), flags), new ChunkRows(session.catalogue)];
  for await (const { payload } of session.batches())
    if (payload && !(await printer.print(rows.unpack(payload)))) return;
}

async function printTree(session: Session, tree: LiveTree): Promise<void> {
  for await (const frames of session.batches()) if (!(await print(tree.add(frames), String))) return;
  await print(tree.end(), String);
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
  const trees = tree && (await import("../../analysis/live-tree.js"));
  const consume = (session: Session): Promise<void> =>
    trees ? printTree(session, new trees.LiveTree(session.catalogue, flags)) : printSnapshots(session, flags);
  await runSession({
    command,
    flags: { ...runFlags, bothEnds: tree },
    output: flags.output,
    ownsStdout: json,
    consume,
  });
}
