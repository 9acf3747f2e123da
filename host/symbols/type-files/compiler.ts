// Has the system's compiler turn headers and object files into linked files, whose DWARF needs no relocating.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { describeSystemError } from "../../system/errno.js";
import { ElfFile } from "../elf/elf-file.js";
import { type Declaration, declarationsIn } from "./declarations.js";
import { errors } from "./errors.js";

const MOST_OUTPUT_BYTES = 256 << 20;
const TIMEOUT_MS = 60_000;
const MOST_LINES_QUOTED = 3;
const LINKING = ["-nostdlib", "-static", "-Wl,--unresolved-symbols=ignore-all,--entry=0"];
const DESCRIBING = ["-g3", "-fno-eliminate-unused-debug-types", "-fno-builtin", "-w"];
/** Only an optimiser gives the value of a `static const`. The C library's headers must not notice it. */
const OPTIMIZING = ["-O1", "-U__OPTIMIZE__"];
/** Each use of a declaration is said to be in a file of its own, so that an error tells which it is. */
const USES_FILE = "<uses of declarations>";
const ERROR_LINE = /(^|: )(fatal )?error: /;

/** The variable that points to what the header declares under this name. */
export const pointerTo = (name: string): string => `__tracepin_${name}`;

export interface CompiledHeaders {
  readonly file: ElfFile;
  /** Stands for their text, and that of all that they include. */
  readonly checksum: string;
  readonly declarations: readonly Declaration[];
}

function runCompiler(subject: string, words: readonly string[], input = ""): { stdout: string; failure?: string } {
  const { error, status, stdout, stderr } = spawnSync("cc", words, {
    input,
    encoding: "utf8",
    env: { ...process.env, LC_ALL: "C" },
    maxBuffer: MOST_OUTPUT_BYTES,
    timeout: TIMEOUT_MS,
  });
  if (error && "code" in error && error.code === "ENOENT") throw errors.noCompiler(subject);
  if (status === null) throw errors.compilerFailed(subject, error ? describeSystemError(error) : "it was killed");
  return status === 0 ? { stdout } : { stdout, failure: stderr };
}

function failureOf(subject: string, stderr: string): Error {
  const lines = stderr.trimEnd().split("\n");
  const first = lines.findIndex((it) => ERROR_LINE.test(it) && /^.+:\d+:/.test(it));
  if (first < 0) return errors.compilerFailed(subject, lines[0]!);
  const [message, ...rest] = lines.slice(first, first + MOST_LINES_QUOTED);
  const quoted = rest.filter((it) => /^\s/.test(it)).map((it) => it.trimEnd());
  return errors.inHeader([message!.replace(/^\.\//, "").replace(ERROR_LINE, "$1"), ...quoted]);
}

/** Opens what `write` puts at a path. The file has no name afterwards, so nothing is left behind. */
function temporary(name: string, write: (path: string) => void): ElfFile {
  const directory = mkdtempSync(join(tmpdir(), "tracepin-types-"));
  try {
    write(join(directory, "types"));
    return ElfFile.open(name, join(directory, "types"));
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}

/** An object file or an archive. */
export function linked(path: string): ElfFile {
  return temporary(path, (output) => {
    const input = ["-Wl,--whole-archive,--allow-multiple-definition", resolve(path), "-Wl,--no-whole-archive"];
    const { failure } = runCompiler(path, [...LINKING, ...input, "-o", output]);
    if (failure !== undefined) throw failureOf(path, failure);
  });
}

/** The headers are read as one source, in their order. */
export function compileHeaders(paths: readonly string[]): CompiledHeaders {
  const subject = paths.join(", ");
  // A word that begins with `@` would name a file of further options.
  const source = [...OPTIMIZING, ...paths.flatMap((it) => ["-include", it.replace(/^@/, "./@")]), "-x", "c", "-"];
  const { stdout: preprocessed, failure } = runCompiler(subject, ["-E", "-dD", "-w", ...source]);
  if (failure !== undefined) throw failureOf(subject, failure);
  const isClang = preprocessed.includes("\n#define __clang__ ");
  const flags = [...DESCRIBING, isClang ? "-fdebug-macro" : "-fno-eliminate-unused-debug-symbols", ...LINKING];
  const declarations = declarationsIn(preprocessed);
  // A macro of the same name would get in the way.
  const useOf = (name: string): string =>
    `#pragma push_macro("${name}")\n#undef ${name}\n#line 1 "${USES_FILE} ${name}"\n` +
    `__typeof__(${name}) *${pointerTo(name)};\n#pragma pop_macro("${name}")\n`;
  const file = temporary(subject, (output) => {
    const compile = (names: readonly string[]): string | undefined =>
      runCompiler(subject, [...flags, ...source, "-o", output], names.map(useOf).join("")).failure;
    const names = [...new Set(declarations.map(({ name }) => name))];
    let failure = compile(names);
    // An extension of C may have been taken for a name. Without any use, only the header's own errors remain.
    if (failure !== undefined) failure = compile(names.filter((it) => !failure!.includes(`${USES_FILE} ${it}:`)));
    if (failure !== undefined) throw failureOf(subject, compile([]) ?? failure);
  });
  return { file, declarations, checksum: createHash("sha256").update(preprocessed).digest("hex") };
}
