import { warn } from "../../command/streams.js";
import { versionOf } from "../../trace/chunk.js";
import { gdbTraceNeedsProgram } from "../../trace/errors.js";
import { checkPreamble } from "../../trace/read-state.js";
import { Spool } from "../../trace/spool.js";
import { TraceFile } from "../../trace/trace-file.js";
import { Sources } from "../../trace/values/sources.js";
import { type Input, openInput } from "./trace-input.js";

export interface ReaderFlags {
  readonly sourceDir?: readonly string[];
  readonly program?: string | undefined;
}

/** The program to read it with, where it is a file that GDB wrote. Refuses what is no trace of either kind. */
async function programFor({ name, opening }: Input, { program }: ReaderFlags): Promise<string | undefined> {
  const gdb = versionOf(opening) ? undefined : await import("../gdb/format/write-tfile.js");
  if (!gdb || !opening.toString("latin1").startsWith(gdb.TFILE_MAGIC)) return void checkPreamble(name, opening);
  if (program === undefined) throw gdbTraceNeedsProgram(name);
  return program;
}

async function spooled<T>(name: string, use: (spool: Spool) => Promise<T>): Promise<T> {
  const spool = new Spool(name);
  return use(spool).finally(() => spool.close());
}

async function openFile(path: string, name: string, program: string | undefined): Promise<TraceFile> {
  if (program === undefined) return TraceFile.open(path, name);
  return spooled(name, async (spool) => {
    const { convertTfile } = await import("../gdb/import/convert.js");
    convertTfile(path, program, (bytes) => spool.append(bytes), name, warn);
    return TraceFile.open(spool.path, name);
  });
}

async function fileOf(input: Input, flags: ReaderFlags): Promise<TraceFile> {
  const { name, path, pipe } = input;
  try {
    const program = await programFor(input, flags);
    if (!pipe) return await openFile(path, name, program);
    return await spooled(name, async (spool) => {
      for await (const piece of pipe.pieces) spool.append(piece);
      return openFile(spool.path, name, program);
    });
  } finally {
    pipe?.close();
  }
}

/** Opens a file, `-` or a pipe, which holds a trace of tracepin's or of GDB's. */
export async function openReadable(path: string, flags: ReaderFlags): Promise<TraceFile> {
  return fileOf(await openInput(path), flags);
}

export function warnOfDamage(name: string, damage: readonly string[]): void {
  for (const each of damage) warn(`${name}: ${each}`);
}

/** Afterwards, says what the trace was found to lack. */
export async function withTrace(
  path: string | Input,
  use: (file: TraceFile, sources: Sources) => Promise<unknown>,
  flags: ReaderFlags = {},
): Promise<void> {
  const input = typeof path === "string" ? await openInput(path) : path;
  const file = await fileOf(input, flags);
  try {
    await use(file, new Sources(file.catalogue.sources, flags.sourceDir));
    warnOfDamage(input.name, file.damage);
  } finally {
    file.close();
  }
}
