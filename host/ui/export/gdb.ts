// `export --format gdb`: a file for `target tfile`, and the script that loads it.

import { existsSync, readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { eachChunk } from "../../analysis/columns.js";
import { writeFile, writeOutput } from "../../command/output-file.js";
import { hex } from "../../model/address.js";
import { tfilePieces } from "../gdb/format/tfile.js";
import { actionLines, type ModuleImage, GdbRecording } from "../gdb/recording/recording.js";
import { errors } from "./errors.js";
import type { ExportSource } from "./source.js";

const isOneLine = (text: string): boolean => !/\p{Cc}/u.test(text);

const quoted = (path: string): string => `"${path.replace(/["\\]/g, "\\$&")}"`;

function symbolLines({ path, bias, buildId }: ModuleImage): string[] {
  if (!isOneLine(path)) return [];
  const comment = buildId && isOneLine(buildId) ? [`# build id ${buildId}`] : [];
  return [...comment, `add-symbol-file -o ${hex(bias)} ${quoted(path)}`];
}

/** GDB 16 takes the path as a quoted word, and earlier versions take the rest of the line as it is. */
function targetLines(path: string): string[] {
  return ["if $_gdb_major >= 16", `target tfile ${quoted(path)}`, "else", `target tfile ${path}`, "end"];
}

/** `thread apply -s` is GDB's one way to go on after an error. If GDB refuses an action, the tfile's own stay. */
function betterActions({ tracepoints }: GdbRecording): string[] {
  const blocks = tracepoints.flatMap((tracepoint) => {
    const lines = actionLines(tracepoint, "likely");
    if (lines.length === 0) return [];
    const name = `tracepin-actions-${tracepoint.number}`;
    const number = `set $tracepin_number = $tpnum - ${tracepoints.length - tracepoint.number}`;
    return [`define ${name}`, number, "commands $tracepin_number", ...lines, "end", "end", `taas ${name}`];
  });
  return blocks.length > 0 ? ["", "# What tdump shows.", ...blocks] : [];
}

const SCRIPT_HEADING = "# Opens a trace that tracepin exported: gdb -x THIS-FILE";

function scriptOf(recording: GdbRecording, path: string): string {
  const { images } = recording;
  return [
    SCRIPT_HEADING,
    ...(images.length > 0 ? ["with confirm off -- file", ...images.flatMap(symbolLines)] : []),
    ...(isOneLine(path) ? [...targetLines(path), ...betterActions(recording)] : []),
    "",
  ].join("\n");
}

/** Gives the GDB command line that opens the exported file, where there is one. */
export async function exportForGdb(source: ExportSource, output: string): Promise<string | undefined> {
  const { file, selection } = source;
  // The user never named this file, and people keep their own commands under such names.
  const script = `${output}.gdb`;
  const isTaken = output !== "-" && existsSync(script) && statSync(script).isFile();
  if (isTaken && !readFileSync(script, "utf8").startsWith(SCRIPT_HEADING)) throw errors.overScript(script);
  const recording = new GdbRecording(file);
  let count = selection.isWhole ? file.info().frames : 0;
  if (!selection.isWhole) for (const columns of eachChunk(file)) count += selection.rowsOf(columns).length;
  // Without the script, GDB has symbols only for code that was loaded where its file says.
  const experiment = recording.experiment(count, (image) => (image?.bias === 0n ? "sure" : "groups"));
  const framesWith = (blockSize: number): Iterable<Buffer> => source.rowByRow(recording.writer(blockSize));
  await writeOutput(output, tfilePieces(experiment, framesWith, recording.registers));
  if (output === "-" || !statSync(output).isFile()) return undefined;
  await writeFile(script, [scriptOf(recording, resolve(output))]);
  return `gdb -x ${script}`;
}
