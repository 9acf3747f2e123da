import { accessSync, constants, statSync } from "node:fs";
import { dirname } from "node:path";
import { Choice, type ChoiceFlags } from "../cover/choice.js";
import { Coverage } from "../cover/coverage.js";
import { errors } from "../cover/errors.js";
import { lcovOf } from "../cover/lcov.js";
import { describeModules, describeTotals, fileRows } from "../cover/summary.js";
import { ElfFile, tryOpen } from "../debuginfo/elf/elf-file.js";
import { errors as exportErrors } from "../export/errors.js";
import { pour, writeFile } from "../export/output.js";
import type { Session } from "../target/session.js";
import { type RunFlags, runSession } from "./running.js";
import { openStdout, say, warn } from "./streams.js";
import { TextTable } from "./table.js";

interface CoverFlags extends RunFlags, ChoiceFlags {
  readonly output: string;
}

/** No snapshot is taken, but the buffer must have some blocks. */
const BUFFER_SIZE = 64 * 1024;

/** The file is written when the run ends, which is too late to learn that it cannot be. */
function checkOutput(path: string): void {
  let existing;
  try {
    existing = statSync(path, { throwIfNoEntry: false });
    accessSync(existing && !existing.isFile() ? path : `${dirname(path)}/`, constants.W_OK);
  } catch (error) {
    throw exportErrors.unwritable(path, error);
  }
  if (existing?.isDirectory()) throw errors.isDirectory(path);
  const program = existing?.isFile() ? tryOpen(() => ElfFile.open(path)) : undefined;
  program?.close();
  if (program) throw errors.notCoverage(path);
}

async function save(coverage: Coverage, output: string): Promise<void> {
  const { tally, warnings } = coverage;
  warnings.forEach(warn);
  if (tally.files.length === 0) throw coverage.whyEmpty("end");
  await (output === "-" ? pour(lcovOf(tally), openStdout(), "standard output") : writeFile(output, lcovOf(tally)));
}

function summarize({ tally }: Coverage, output: string): void {
  const rows = fileRows(tally);
  for (const line of new TextTable((column) => column < rows[0]!.length - 1).lines(rows)) say(line);
  say(`${describeTotals(tally)}${output === "-" ? "" : `; written to ${output}`}`);
}

export async function run(command: readonly string[], flags: CoverFlags): Promise<void> {
  const { output, module, pending = false, followForks = false } = flags;
  if (output !== "-") checkOutput(output);
  const coverage = new Coverage(new Choice(flags), pending || followForks || module !== undefined);
  // Frida's threads run the system's libraries too, and would pass for the program. Nor can it start before they have.
  const agent = flags.agent !== false && module === undefined && command.length === 0;
  await runSession({
    command,
    flags,
    output: undefined,
    ownsStdout: output === "-",
    options: { wiring: coverage, pending: true, bufferSize: BUFFER_SIZE, agent },
    subject: () => describeModules(coverage.moduleNames),
    // What ran until a run failed is still true.
    consume: async ({ finished }: Session) => void (await finished.finally(() => save(coverage, output))),
    summarize: () => summarize(coverage, output),
  });
}
