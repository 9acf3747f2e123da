import { CallFilter, GRADE, mayNeedBothEnds } from "../../analysis/call-filter.js";
import { RowPicker } from "../../analysis/selection.js";
import type { SnapshotSelection } from "../../analysis/trace.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import type { Catalogue } from "../../trace/catalogue.js";
import { versionOf } from "../../trace/chunk.js";
import { TraceStream } from "../../trace/trace-stream.js";
import { Machine } from "../../trace/values/machine.js";
import { PartialFilter } from "../../trace/values/partial-condition.js";
import { frameFilter } from "../../trace/values/recorded-scope.js";
import { openInput, type Pipe, type ReaderFlags, warnOfDamage, warnOfLosses, withTrace } from "./open-trace.js";
import { SnapshotPrinter } from "./snapshot-printer.js";

type DumpFlags = SnapshotSelection & ReaderFlags & { readonly json?: boolean };

/** Until every tracepoint has a site, an unknown name in `--where` may belong to a site that is still to come. */
function hasEveryTracepoint({ probes, run }: Catalogue): boolean {
  return new Set(probes.map(({ tracepoint }) => tracepoint)).size >= run.tracepoints.length;
}

async function dumpStream(name: string, pipe: Pipe, flags: DumpFlags): Promise<void> {
  const stream = new TraceStream(name, pipe.pieces);
  const { contents } = stream;
  const { where, from = 0 } = flags;
  // A stream cannot be read ahead, so an entry that passes only with its return is printed when that comes.
  const calls =
    where !== undefined && mayNeedBothEnds(where)
      ? new CallFilter(
          new PartialFilter(parseExpression(where)),
          { keepsSnapshots: true },
          ({ frame, snapshot }, grade) => {
            if (grade === GRADE.chosen && frame >= from && picker.hasRoomForOne()) printer.add(new Machine(snapshot));
          },
        )
      : undefined;
  const picker: RowPicker = calls
    ? new RowPicker([], { count: flags.count }, (machine) => calls.take(machine) && machine.number >= from)
    : new RowPicker([], flags);
  const printer = new SnapshotPrinter(picker, flags);
  let unchecked = where;
  const checkNames = (): void => {
    if (unchecked !== undefined) frameFilter(unchecked, contents.catalogue.probes);
    unchecked = undefined;
  };
  for await (const rows of stream.chunks()) {
    if (unchecked !== undefined && hasEveryTracepoint(contents.catalogue)) checkNames();
    if (!(await printer.print(rows)) || picker.isDone) return;
  }
  checkNames();
  calls?.finish();
  await printer.flush();
  warnOfLosses(name, contents);
  warnOfDamage(name, contents.damage);
}

export async function run(path: string, flags: DumpFlags): Promise<void> {
  const input = await openInput(path);
  const { name, pipe } = input;
  if (pipe && versionOf(input.head) && !flags.debugDir)
    return dumpStream(name, pipe, flags).finally(() => pipe.close());
  await withTrace(input, flags, async (file) => {
    const picker = RowPicker.over(file, flags);
    const printer = new SnapshotPrinter(picker, flags);
    for (const rows of picker.chunksOf(file)) if (!(await printer.print(rows))) return;
    warnOfLosses(name, file);
  });
}
