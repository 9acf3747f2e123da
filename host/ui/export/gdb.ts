// `export --format gdb`: a file for `target tfile`, and the script that loads it.

import { existsSync, readFileSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { eachChunk } from "../../analysis/columns.js";
import { makeDirectory, writeFile, writeOutput } from "../../command/output-file.js";
import { hex } from "../../model/address.js";
import type { Experiment } from "../gdb/format/experiment.js";
import { ALL_REGISTERS, ARCHITECTURE, OS_ABI, targetDescription } from "../gdb/format/registers.js";
import { REGISTER_MASK, tfilePieces } from "../gdb/format/tfile.js";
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

const TFIND_FORMS = ["start", "end", "pc", "tracepoint", "line", "range", "outside"];

const hooksOf = (kind: "hook" | "hookpost", command: string): string[] =>
  [`${kind}-tfind`, ...TFIND_FORMS.map((form) => `tfind ${kind}-${form}`)].flatMap((name) => [
    `define ${name}`,
    command,
    "end",
  ]);

/**
 * After each `tfind`, GDB is given the target description for the new frame's registers. During it GDB has the file's own,
 * which is true of every frame, and is kept from calling the arguments unavailable.
 */
function registerHooks(directory: string): string[] {
  const format = quoted(`set tdesc filename ${directory.replaceAll("%", "%%")}/%lx.xml`);
  return [
    "",
    "# The frames differ in which registers they have.",
    'set $tracepin_arguments = $_gdb_setting_str("print frame-arguments")',
    "define tracepin-leave-frame",
    "unset tdesc filename",
    "set print frame-arguments presence",
    "end",
    "define tracepin-enter-frame",
    'eval "set print frame-arguments %s", $tracepin_arguments',
    `if $trace_frame != -1 && !$_isvoid($${REGISTER_MASK})`,
    `eval ${format}, $${REGISTER_MASK}`,
    "with print frame-info location -- frame",
    "end",
    "end",
    ...hooksOf("hook", "tracepin-leave-frame"),
    ...hooksOf("hookpost", "tracepin-enter-frame"),
  ];
}

/** GDB refuses an action that needs a register which the target description leaves out. */
const WHOLE_DESCRIPTION = "all.xml";
const descriptionsOf = (path: string): string => `${path}.registers`;
const hasOneRegisterSet = ({ registerSets }: GdbRecording): boolean => registerSets.size <= 1;

async function writeDescriptions({ registerSets, halved }: GdbRecording, directory: string): Promise<void> {
  makeDirectory(directory);
  await writeFile(join(directory, WHOLE_DESCRIPTION), [targetDescription(ALL_REGISTERS, halved).join("\n")]);
  for (const [mask, registers] of registerSets)
    await writeFile(join(directory, `${mask.toString(16)}.xml`), [targetDescription(registers, halved).join("\n")]);
}

function withMaskVariable({ variables, ...rest }: Experiment): Experiment {
  const mask = { number: variables.length + 1, name: REGISTER_MASK, initial: 0n, isBuiltIn: false };
  return { ...rest, variables: [...variables, mask] };
}

/** Such a GDB passes over every target description, and nothing else can tell it of an uncollected register. */
const unlessWithoutXml = (lines: readonly string[]): string[] => [
  "pipe show configuration | grep -q with-expat",
  "if $_shell_exitcode == 1",
  "echo The trace was not opened: this GDB cannot read XML, and would show made-up values for what was not collected.\\n",
  "echo Use a GDB that was built with expat, or: target remote | tracepin gdbserver --trace FILE\\n",
  "else",
  ...lines,
  "end",
];

const SCRIPT_HEADING = "# Opens a trace that tracepin exported: gdb -x THIS-FILE";

function scriptOf(recording: GdbRecording, path: string): string {
  const { images } = recording;
  const directory = descriptionsOf(path);
  const actions = hasOneRegisterSet(recording)
    ? betterActions(recording)
    : [
        `set tdesc filename ${join(directory, WHOLE_DESCRIPTION)}`,
        ...betterActions(recording),
        "unset tdesc filename",
        ...registerHooks(directory),
      ];
  const opening = isOneLine(path) ? [...targetLines(path), ...actions] : [];
  return [
    SCRIPT_HEADING,
    `set architecture ${ARCHITECTURE}`,
    `set osabi ${OS_ABI}`,
    ...(images.length > 0 ? ["with confirm off -- file", ...images.flatMap(symbolLines)] : []),
    ...(recording.registerSets.size > 0 ? unlessWithoutXml(opening) : opening),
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
  recording.findMaskedRegisters(file);
  let count = selection.isWhole ? file.info().frames : 0;
  if (!selection.isWhole) for (const columns of eachChunk(file)) count += selection.rowsOf(columns).length;
  // Without the script, GDB has symbols only for code that was loaded where its file says.
  const level = hasOneRegisterSet(recording) ? "sure" : "globals";
  const plain = recording.experiment(count, (image) => (image?.bias === 0n ? level : "groups"));
  const experiment = hasOneRegisterSet(recording) ? plain : withMaskVariable(plain);
  const maskNumber = experiment.variables[plain.variables.length]?.number;
  const framesWith = (blockSize: number): Iterable<Buffer> => source.rowByRow(recording.writer(blockSize, maskNumber));
  await writeOutput(
    output,
    tfilePieces(experiment, framesWith, [...recording.registerSets.values()], recording.halved),
  );
  if (output === "-" || !statSync(output).isFile()) return undefined;
  if (!hasOneRegisterSet(recording)) await writeDescriptions(recording, descriptionsOf(output));
  await writeFile(script, [scriptOf(recording, resolve(output))]);
  return `gdb -x ${script}`;
}
