import { selectFrames, type SnapshotSelection } from "../analysis/trace.js";
import { snapshotJson, snapshotText } from "../values/snapshot.js";
import { withTrace } from "./reading.js";
import { print, warn } from "./streams.js";

export async function run(path: string, flags: SnapshotSelection & { readonly json?: boolean }): Promise<void> {
  await withTrace(path, async (file) => {
    if (!(await print(selectFrames(file, flags), flags.json ? snapshotJson : snapshotText))) return;
    if (file.lost > 0) warn(`${path}: the run lost ${file.lost} of its snapshots; \`tracepin info\` says whose`);
  });
}
