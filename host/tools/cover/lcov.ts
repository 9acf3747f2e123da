// lcov's tracefile, as geninfo(1) describes it. Every count is 0 or 1.
// It has no escapes of its own, and may go to a terminal, so names are spelt as they are for one.

import { accessSync, constants, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { replaceFile, unwritable, writeOutput } from "../../command/output-file.js";
import { groupBy } from "../../model/memo.js";
import { ElfFile } from "../../symbols/elf/elf-file.js";
import { ifReadable } from "../../symbols/errors.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { errors } from "./errors.js";
import { type FileTally, sharesOf, type TalliedFunction, type LineTally } from "./tally.js";

/** Readers end a name at a comma, and take two functions of one name for one. */
function withFitNames(functions: readonly TalliedFunction[]): TalliedFunction[] {
  const namesakes = groupBy(functions, ({ name }) => name);
  return functions.map(({ name, line, hasRun }) => {
    const unique = name !== "" && namesakes.get(name)!.length === 1 ? name : `${name}:${line}`;
    return { name: forTerminal(unique).replaceAll(",", ";"), line, hasRun };
  });
}

function recordOf(path: string, file: FileTally): string[] {
  const functions = withFitNames([...file.functions.values()]).sort((a, b) => a.line - b.line);
  const lines = [...file.lines].sort(([a], [b]) => a - b);
  const shares = sharesOf([file]);
  // lcov 2 refuses a function that starts on a line with no code, as its heading often is.
  const withCodeFrom = (heading: number): number => lines.find(([line]) => line >= heading)?.[0] ?? heading;
  return [
    "TN:",
    `SF:${forTerminal(path)}`,
    ...functions.map(({ name, line }) => `FN:${withCodeFrom(line)},${name}`),
    ...functions.map(({ name, hasRun }) => `FNDA:${Number(hasRun)},${name}`),
    `FNF:${shares.functions.all}`,
    `FNH:${shares.functions.ran}`,
    ...lines.map(([line, hasRun]) => `DA:${line},${Number(hasRun)}`),
    `LF:${shares.lines.all}`,
    `LH:${shares.lines.ran}`,
    "end_of_record",
  ];
}

const SOME_LINE_RAN = /^DA:\d+,[1-9]/m;

/** A file is written at once. A reader of stdout or of a pipe may take any time. */
type OutputKind = "file" | "stream";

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

/** Gives the size of the text, or undefined where no line ran and an earlier file has been left in place. */
export async function writeLcov(tally: LineTally, path: string): Promise<number | undefined> {
  const records = tally.files.map(([source, file]) => `${recordOf(source, file).join("\n")}\n`);
  const size = records.reduce((sum, record) => sum + record.length, 0);
  if (checkOutput(path) === "stream") return writeOutput(path, records).then(() => size);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (!tally.hasRun && existing?.size && SOME_LINE_RAN.test(readFileSync(path, "latin1"))) return undefined;
  // In one turn of the event loop, so that a second Ctrl-C cannot cost the run its result.
  await replaceFile(existing ? realpathSync(path) : path, (draft) =>
    Promise.resolve(writeFileSync(draft, records.join(""), { flag: "wx" })),
  );
  return size;
}
