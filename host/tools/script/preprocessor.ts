// Runs the system's cpp over a script, and leads each place in its output back to the place in the user's text.

import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { describeSystemError } from "../../system/errno.js";
import { errors } from "./errors.js";
import type { DSource, Position } from "./syntax.js";
import { type Token, tokensOf } from "./tokens.js";

const MOST_OUTPUT_BYTES = 16 << 20;
const TIMEOUT_MS = 20_000;
const BETWEEN_SOURCES = "#pragma tracepin next";
// prettier-ignore
const CPP_FLAGS = [
  "-w", "-ftabstop=1", "-fno-extended-identifiers",
  // Scripts have these as names.
  "-Ulinux", "-Uunix",
  // <errno.h> makes `errno` a call of this. It must stay D's variable.
  "-D__errno_location(...)=&errno",
];
/** `# LINE "FILE" FLAGS`. The flag 3 marks a system header. */
const LINE_MARKER = /^# (\d+) (".*")((?: \d)*)$/;
const CPP_ERROR = /^(.*?):(\d+):(?:(\d+):)? (?:fatal )?error: (.*)/m;
const NEWLINE = /\r\n?|\n/g;
/** Two lines are compared token by token only where that takes no more steps. */
const MOST_COMPARISONS = 1 << 22;

/** The first directive that only cpp understands. */
function directiveIn(source: DSource): Position | undefined {
  const { text } = source;
  if (!/#(?!!|pragma )/.test(text)) return undefined;
  const found = tokensOf(text).find(
    (token, index, all) =>
      token.text === "#" &&
      !["!", "pragma", "ident"].includes(all[index + 1]?.text ?? "") &&
      (index === 0 || /[\r\n]/.test(text.slice(all[index - 1]!.offset, token.offset))),
  );
  return found && { source, offset: found.offset };
}

/** Lines are numbered from 1. */
function startOfLine(text: string, line: number): number {
  const starts = [0, ...Array.from(text.matchAll(NEWLINE), (it) => it.index + it[0].length)];
  return starts[line - 1] ?? text.length;
}

function tokensOfLine(text: string, line: number): Token[] {
  const [start, end] = [startOfLine(text, line), startOfLine(text, line + 1)];
  return tokensOf(text).filter(({ offset }) => offset >= start && offset < end);
}

/**
 * The index in `written` of the token that stands for `expanded[wanted]`, by their longest common subsequence. A token that
 * came of a macro gets the macro's name.
 */
function counterpart(expanded: readonly Token[], written: readonly Token[], wanted: number): number {
  const width = written.length + 1;
  if (expanded.length * width > MOST_COMPARISONS) return 0;
  const common = new Uint16Array((expanded.length + 1) * width);
  const after = (from: number, to: number): number => common[from * width + to]!;
  const isSame = (from: number, to: number): boolean => expanded[from]!.text === written[to]?.text;
  for (let from = expanded.length - 1; from >= 0; from--) {
    for (let to = written.length - 1; to >= 0; to--) {
      const best = isSame(from, to) ? 1 + after(from + 1, to + 1) : Math.max(after(from + 1, to), after(from, to + 1));
      common[from * width + to] = best;
    }
  }
  let lastDropped: number | undefined;
  for (let from = 0, to = 0; from < expanded.length && to < written.length;) {
    if (isSame(from, to)) {
      if (from++ === wanted) return to;
      to++;
    } else if (after(from, to + 1) === after(from, to)) {
      if (/^[a-z_]/i.test(written[to]!.text)) lastDropped = to;
      to++;
    } else if (from++ === wanted) return lastDropped ?? to;
  }
  return lastDropped ?? written.length - 1;
}

interface OutputLine {
  readonly text: string;
  readonly file: string;
  readonly line: number;
  readonly isOfSystem: boolean;
}

/** The lines of each source, without the markers that say where they are from. */
function linesOf(output: string): OutputLine[][] {
  const sources: OutputLine[][] = [];
  let place = { file: "", line: 0, isOfSystem: false };
  for (const text of output.split("\n")) {
    const [, line, file = "", flags = ""] = LINE_MARKER.exec(text) ?? [];
    if (line !== undefined) {
      place = { file: file.slice(1, -1).replace(/\\(.)/g, "$1"), line: Number(line), isOfSystem: flags.includes("3") };
    } else if (text === BETWEEN_SOURCES) sources.push([]);
    else sources.at(-1)?.push({ text, ...place, line: place.line++ });
  }
  return sources;
}

/** An included file is read again. */
function sourceNamed(name: string, sources: readonly DSource[]): DSource | undefined {
  try {
    return sources.find((it) => it.name === name) ?? { name, text: readFileSync(name, "utf8") };
  } catch {
    return undefined;
  }
}

function expandedSource(name: string, all: readonly OutputLine[], sources: readonly DSource[]): DSource {
  const lines = all.filter(({ text }) => text.trim() !== "");
  // cpp also marks as the system's what a system header's macro becomes in the user's text.
  const ofUser = new Set([name, ...all.flatMap(({ file, isOfSystem }) => (isOfSystem ? [] : [file]))]);
  let end = 0;
  const starts = lines.map(({ text }) => (end += text.length + 1) - text.length - 1);
  const indexAt = (offset: number): number => starts.findLastIndex((start) => start <= offset);
  const originOf = (offset: number): Position | undefined => {
    const index = indexAt(offset);
    const source = lines[index] && sourceNamed(lines[index].file, sources);
    if (!source) return undefined;
    const { file, line } = lines[index]!;
    // Such a macro also splits its line in several.
    const isPart = (it: OutputLine | undefined): boolean => it?.file === file && it.line === line;
    let [first, last] = [index, index];
    while (isPart(lines[first - 1])) first--;
    while (isPart(lines[last + 1])) last++;
    const expanded = tokensOf(text.slice(starts[first], starts[last + 1]));
    const written = tokensOfLine(source.text, line);
    const wanted = expanded.findIndex((it) => starts[first]! + it.offset + it.text.length > offset);
    const token = written[counterpart(expanded, written, wanted)];
    if (wanted < 0 && written.length > 0)
      return { source, offset: written.at(-1)!.offset + written.at(-1)!.text.length };
    return { source, offset: token?.offset ?? startOfLine(source.text, line) };
  };
  const text = lines.map((it) => it.text).join("\n");
  return { name, text, originOf, isOfSystem: (offset) => !ofUser.has(lines[indexAt(offset)]?.file ?? name) };
}

function failureOf(stderr: string, sources: readonly DSource[]): Error {
  const [, file = "", line, column = "1", message] = CPP_ERROR.exec(stderr) ?? [];
  const source = sourceNamed(file, sources);
  if (!source) return errors.preprocessorFailed(stderr.trim().split("\n")[0]!);
  return errors.inPreprocessor(
    { source, offset: startOfLine(source.text, Number(line)) + Number(column) - 1 },
    message!,
  );
}

/** `flags` are cpp's. Without them it runs only if a source has a directive. A macro of one source is known in the next. */
export function preprocessed(sources: readonly DSource[], flags: readonly string[] | undefined): readonly DSource[] {
  const directive = sources.map(directiveIn).find((it) => it);
  if (!flags && !directive) return sources;
  const input = sources.map(
    ({ name, text }) => `${BETWEEN_SOURCES}\n#line 1 ${JSON.stringify(name)}\n${text.replace(/^#!.*/, "")}\n\n`,
  );
  const beside = sources.flatMap(({ name }) => ["-iquote", dirname(resolve(name))]);
  const { error, status, stdout, stderr } = spawnSync("cpp", [...CPP_FLAGS, ...beside, ...(flags ?? []), "-"], {
    input: input.join(""),
    // cpp looks first in its own directory for what its standard input includes.
    cwd: "/",
    encoding: "utf8",
    env: { ...process.env, LC_ALL: "C" },
    maxBuffer: MOST_OUTPUT_BYTES,
    timeout: TIMEOUT_MS,
  });
  if (error && "code" in error && error.code === "ENOENT") throw errors.noPreprocessor(directive);
  if (status !== 0 && stderr) throw failureOf(stderr, sources);
  if (error || status !== 0) throw errors.preprocessorFailed(error ? describeSystemError(error) : "it was killed");
  const lines = linesOf(stdout);
  if (lines.length !== sources.length) throw errors.preprocessorFailed("an #if or a comment spans two scripts");
  return sources.map(({ name }, index) => expandedSource(name, lines[index]!, sources));
}
