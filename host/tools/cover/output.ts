// Where `cover` puts its lcov text.

import { accessSync, constants, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { pour, replaceFile, unwritable, writeFile } from "../../command/output-file.js";
import { openStdout } from "../../command/streams.js";
import { ElfFile } from "../../symbols/elf/elf-file.js";
import { ifReadable } from "../../symbols/errors.js";
import { errors } from "./errors.js";
import { lcovOf } from "./lcov.js";
import type { Tally } from "./tally.js";

/** A file is written at once. A reader of stdout or of a pipe may take any time. */
export type OutputKind = "file" | "stream";

/** The end of the run is too late to learn that it cannot be written. */
export function checkOutput(path: string): OutputKind {
  if (path === "-") return "stream";
  let existing;
  try {
    existing = statSync(path, { throwIfNoEntry: false });
    accessSync(existing && !existing.isFile() ? path : `${dirname(path)}/`, constants.W_OK);
  } catch (error) {
    throw unwritable(path, error);
  }
  if (!existing) return "file";
  if (existing.isDirectory()) throw errors.isDirectory(path);
  if (!existing.isFile()) return "stream";
  const program = ifReadable(() => ElfFile.open(path));
  program?.close();
  if (program) throw errors.notCoverage(path);
  return "file";
}

export async function writeLcov(tally: Tally, path: string): Promise<void> {
  const records = lcovOf(tally);
  if (checkOutput(path) === "stream")
    return path === "-" ? pour(records, openStdout(), "standard output") : writeFile(path, records);
  const real = statSync(path, { throwIfNoEntry: false }) ? realpathSync(path) : path;
  // In one turn of the event loop, so that a second Ctrl-C cannot cost the run its result.
  await replaceFile(real, (draft) => Promise.resolve(writeFileSync(draft, [...records].join(""), { flag: "wx" })));
}
