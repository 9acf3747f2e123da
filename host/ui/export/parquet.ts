import { join, resolve } from "node:path";
import { Database } from "../../analysis/sql/database.js";
import { tracepointTable } from "../../analysis/sql/frame-tables.js";
import { quotedText } from "../../analysis/sql/table.js";
import { makeDirectory, PRIVATE, replaceFile } from "../../command/output-file.js";
import type { ExportSource } from "./source.js";

/** These columns are in the names of the directories, and readers refuse a file that has them too. */
const PARTITION_KEYS = ["host", "tracepoint"];
/** Higher levels take longer, and make the columns of a trace no smaller. */
const FILE_OPTIONS = "FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1";
const ALL_PERMISSIONS = 0o777;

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
      await database.add(table);
      makeDirectory(partition);
      await replaceFile(join(partition, name), async (draft) => {
        await database.run(`COPY ${table.name} TO ${quotedText(resolve(draft))} (${FILE_OPTIONS})`);
      });
    }
  }).finally(() => process.umask(mask));
}
