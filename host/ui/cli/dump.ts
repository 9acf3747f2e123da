import { selectFrames, type SnapshotSelection } from "../../analysis/trace.js";
import { print } from "../../command/streams.js";
import type { RawSnapshot } from "../../model/raw-snapshot.js";
import type { Catalogue } from "../../trace/catalogue.js";
import { versionOf } from "../../trace/chunk.js";
import { TraceStream } from "../../trace/trace-stream.js";
import { frameFilter } from "../../trace/values/recorded-scope.js";
import { snapshotJson, snapshotText } from "../../trace/values/snapshot.js";
import { openInput, type Pipe, type ReaderFlags, warnOfDamage, warnOfLosses, withTrace } from "./open-trace.js";

type DumpFlags = SnapshotSelection & ReaderFlags & { readonly json?: boolean };

const formatOf = ({ json }: DumpFlags): ((frame: RawSnapshot) => string) => (json ? snapshotJson : snapshotText);

/** Until every tracepoint has a site, an unknown name in `--where` may belong to a site that is still to come. */
function hasEveryTracepoint({ probes, run }: Catalogue): boolean {
  return new Set(probes.map(({ tracepoint }) => tracepoint)).size >= run.tracepoints.length;
}

async function dumpStream(name: string, pipe: Pipe, flags: DumpFlags): Promise<void> {
  const stream = new TraceStream(name, pipe.pieces);
  const { contents } = stream;
  const matches = flags.where === undefined ? () => true : frameFilter(flags.where);
  let unchecked = flags.where;
  const checkNames = (): void => {
    if (unchecked !== undefined) frameFilter(unchecked, contents.catalogue.probes);
    unchecked = undefined;
  };
  let left = flags.count ?? Infinity;
  function* selected(frames: Iterable<RawSnapshot>): Generator<RawSnapshot> {
    for (const frame of frames) {
      if (left === 0) return;
      if (!matches(frame)) continue;
      left--;
      yield frame;
    }
  }
  for await (const frames of stream.batches(flags.from)) {
    if (unchecked !== undefined && hasEveryTracepoint(contents.catalogue)) checkNames();
    if (!(await print(selected(frames), formatOf(flags))) || left === 0) return;
  }
  checkNames();
  warnOfLosses(name, contents);
  warnOfDamage(name, contents.damage);
}

export async function run(path: string, flags: DumpFlags): Promise<void> {
  const input = await openInput(path);
  const { name, pipe } = input;
  if (pipe && versionOf(input.head)) return dumpStream(name, pipe, flags).finally(() => pipe.close());
  await withTrace(input, flags, async (file) => {
    if (await print(selectFrames(file, flags), formatOf(flags))) warnOfLosses(name, file);
  });
}
