import { fstatSync, statSync, writeSync } from "node:fs";
import { isatty } from "node:tty";
import { Selection } from "../../analysis/selection.js";
import type { SnapshotSelection } from "../../analysis/trace.js";
import { writeOutput } from "../../command/output-file.js";
import { say, STDERR, STDIN, STDOUT, warn } from "../../command/streams.js";
import { unlessFailed } from "../../system/errno.js";
import { tuneV8ForValues } from "../../system/v8-flags.js";
import { isHeapTrace } from "../../tools/heap/events.js";
import type { Masking } from "../../trace/secrets/names.js";
import { Redactor } from "../../trace/secrets/redactor.js";
import type { Sources } from "../../trace/values/sources.js";
import { errors } from "../export/errors.js";
import type { Format, Weight } from "../export/formats.js";
import { ExportSource } from "../export/source.js";
import { type ReaderFlags, warnOfLosses, withTrace } from "./open-trace.js";

const WIDTH = 30;
const CLEAR_LINE = "\r\x1b[K";

/** A bar on stderr, where that is a terminal. */
class ProgressBar {
  readonly #isShown: boolean;
  #percent = -1;

  constructor(
    private readonly label: string,
    isWanted: boolean,
  ) {
    this.#isShown = isWanted && isatty(STDERR);
  }

  show(share: number): void {
    const percent = Math.floor(100 * share) || 0;
    if (!this.#isShown || percent === this.#percent) return;
    this.#percent = percent;
    writeSync(STDERR, `${CLEAR_LINE}${this.label} [${"#".repeat((WIDTH * percent) / 100).padEnd(WIDTH)}] ${percent}%`);
  }

  clear(): void {
    if (this.#percent >= 0) writeSync(STDERR, CLEAR_LINE);
  }
}

interface Flags extends ReaderFlags, SnapshotSelection, Masking {
  readonly format: Format;
  readonly output: string;
  readonly weight?: Weight;
  readonly withSources?: boolean;
}

const SUMS: readonly Format[] = ["folded", "callgrind", "pprof"];
const DIRECTORIES: readonly Format[] = ["ctf", "parquet"];
const BINARY: readonly Format[] = ["perfetto", "pprof", "gdb", "tpin"];

/** The device and inode of a regular file. A failure of `stat` is reported later, when the file is opened. */
function identityOf(path: string, stream: number): string | undefined {
  const status = unlessFailed(() => (path === "-" ? fstatSync(stream) : statSync(path)));
  return status?.isFile() ? `${status.dev} ${status.ino}` : undefined;
}

function check(path: string, { format, output, weight, withSources }: Flags): void {
  if (weight && !SUMS.includes(format)) throw errors.weightNeedsSums();
  if (withSources && format !== "tpin") throw errors.sourcesNeedTpin();
  if (output === "-" && DIRECTORIES.includes(format)) throw errors.needsDirectory(format);
  if (output === "-" && BINARY.includes(format) && isatty(STDOUT)) throw errors.binaryToTerminal(format);
  const input = identityOf(path, STDIN);
  if (input && input === identityOf(output, STDOUT)) throw errors.overInput(output);
}

async function convert(source: ExportSource, sources: Sources, path: string, flags: Flags): Promise<string | void> {
  const { output } = flags;
  switch (flags.format) {
    case "perfetto":
      return writeOutput(output, (await import("../export/perfetto.js")).exportPerfetto(source));
    case "chrome":
      return writeOutput(output, (await import("../export/chrome.js")).exportChrome(source));
    case "csv":
      return writeOutput(output, (await import("../export/csv.js")).exportCsv(source));
    case "folded":
      return writeOutput(output, (await import("../export/profiles.js")).exportFolded(source, flags.weight));
    case "callgrind":
      return writeOutput(output, (await import("../export/profiles.js")).exportCallgrind(source, flags.weight));
    case "pprof":
      return writeOutput(output, (await import("../export/pprof.js")).exportPprof(source, flags.weight));
    case "otlp":
      return writeOutput(output, (await import("../export/otlp.js")).exportOtlp(source));
    case "tpin":
      return writeOutput(output, (await import("../export/tpin.js")).exportTpin(source, flags.withSources && sources));
    case "ctf":
      return (await import("../export/ctf.js")).exportCtf(source, output);
    case "parquet":
      return (await import("../export/parquet.js")).exportParquet(source, output, path);
    case "gdb":
      return (await import("../export/gdb.js")).exportForGdb(source, output);
  }
}

export async function run(path: string, flags: Flags): Promise<void> {
  check(path, flags);
  tuneV8ForValues();
  const bar = new ProgressBar("exporting", flags.output !== "-" || !isatty(STDOUT));
  await withTrace(path, flags, async (file, sources) => {
    // A heap's trace has only sizes and addresses, without which it could not be read.
    const redact = isHeapTrace(file) ? [] : flags.redact;
    const redactor = new Redactor({ redact, reveal: flags.reveal, isSent: flags.format === "otlp" });
    file.catalogue.maskWith(redactor);
    const source = new ExportSource(file, new Selection(file, flags), (share) => bar.show(share));
    const command = await convert(source, sources, path, flags).finally(() => bar.clear());
    if (command) say(`open it with: ${command}`);
    redactor.warnings.forEach(warn);
    warnOfLosses(path, file);
  });
}
