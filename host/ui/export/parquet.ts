import { join, resolve } from "node:path";
import { BATCH_ROWS } from "../../analysis/sql/column-writer.js";
import { Database } from "../../analysis/sql/database.js";
import { tracepointTable } from "../../analysis/sql/frame-tables.js";
import { quotedText } from "../../analysis/sql/table.js";
import { makeDirectory, PRIVATE, replaceFile } from "../../command/output-file.js";
import type { TraceFile } from "../../trace/trace-file.js";
import type { ExportSource } from "./source.js";

/** These columns are in the names of the directories, and readers refuse a file that has them too. */
const PARTITION_KEYS = ["host", "tracepoint"];
/** Higher levels take longer, and make the columns of a trace no smaller. */
const FILE_OPTIONS = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1";
/** DuckDB takes this many, and then encodes them, which is time to lay out as many more. */
const BATCHES_A_ROW_GROUP = 60;
const MOST_BYTES_AHEAD = 128 << 20;
const ALL_PERMISSIONS = 0o777;

function batchesAhead({ probes, catalogue }: TraceFile, tracepoint: number): number {
  const sizes = probes.map((probe, index) => (probe.tracepoint === tracepoint ? catalogue.layouts[index]!.maxSize : 0));
  const largest = sizes.reduce((most, size) => Math.max(most, size), 1);
  return Math.min(BATCHES_A_ROW_GROUP, Math.ceil(MOST_BYTES_AHEAD / (largest * BATCH_ROWS)));
}

/** DIRECTORY/host=HOST/tracepoint=N/RUN.parquet, so that many runs can share a directory. */
export async function exportParquet(source: ExportSource, directory: string, path: string): Promise<void> {
  const { file, selection, onProgress } = source;
  const { host, started, pid, tracepoints } = file.catalogue.run;
  const name = `${new Date(started).toISOString().replace(/[-:.]/g, "")}-${Number(pid)}.parquet`;
  // DuckDB makes the files.
  const mask = process.umask(ALL_PERMISSIONS & ~PRIVATE.directory);
  await Database.use(async (database) => {
    for (let number = 1; number <= tracepoints.length; number++) {
      const partition = join(directory, `host=${encodeURIComponent(host)}`, `tracepoint=${number}`);
      const tell = (chunks: number): void =>
        onProgress((number - 1 + chunks / file.chunks.length) / tracepoints.length);
      const options = { reserved: PARTITION_KEYS, hasWideIntegersAsText: true };
      const table = tracepointTable([{ path, file, selection, onProgress: tell }], number, options);
      await database.add({ ...table, batchesAhead: batchesAhead(file, number) });
      makeDirectory(partition);
      await replaceFile(join(partition, name), async (draft) => {
        await database.run(`COPY ${table.name} TO ${quotedText(resolve(draft))} (${FILE_OPTIONS})`);
      });
    }
  }).finally(() => process.umask(mask));
}
