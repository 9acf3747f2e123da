// Opens a trace from a file, standard input, a FIFO or the shell's <(…), and warns of what the trace lacks.

import { closeSync, fstatSync, open, openSync, statSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { isatty } from "node:tty";
import { promisify } from "node:util";
import { STDIN, warn } from "../../command/streams.js";
import { TracepinError } from "../../model/error.js";
import { hasCode } from "../../system/errno.js";
import type { Catalogue } from "../../trace/catalogue.js";
import { PREAMBLE_SIZE, versionOf } from "../../trace/chunk.js";
import { gdbTraceNeedsProgram, notAFile, terminalInput, unreadableFile } from "../../trace/errors.js";
import { checkPreamble } from "../../trace/read-state.js";
import { Spool } from "../../trace/spool.js";
import { readAt, TraceFile } from "../../trace/trace-file.js";
import { Sources } from "../../trace/values/sources.js";

const STDIN_PATH = "/dev/stdin";
/** Ctrl-C reaches both ends of a pipeline. The recorder has this long to finish the trace. */
const GRACE_MS = 5000;
/** Checking so many snapshots takes about 10 ms. */
const MOST_CHECKED_AT_ONCE = 2_000_000;

export const isStandardInput = (path: string): boolean => path === "-" || path === STDIN_PATH;

export interface Pipe {
  /** From the first byte. */
  readonly pieces: AsyncIterable<Buffer>;
  close(): void;
}

interface Input {
  /** For messages. */
  readonly name: string;
  readonly path: string;
  /** The first bytes, which tell the format. */
  readonly head: Buffer;
  /** Undefined where `path` is to be opened as a file. */
  readonly pipe: Pipe | undefined;
}

async function* piecesOf(stream: Readable, name: string): AsyncGenerator<Buffer> {
  try {
    yield* stream as AsyncIterable<Buffer>;
  } catch (error) {
    if (!hasCode(error, "ERR_STREAM_PREMATURE_CLOSE")) throw unreadableFile(name, error);
  }
}

async function pipeInput(stream: Readable, path: string, name: string): Promise<Input> {
  const source = piecesOf(stream, name);
  let head = Buffer.alloc(0);
  while (head.length < PREAMBLE_SIZE) {
    const piece = await source.next();
    if (piece.done) break;
    head = Buffer.concat([head, piece.value]);
  }
  const windUp = (): void => void setTimeout(() => stream.destroy(), GRACE_MS).unref();
  process.once("SIGINT", windUp);
  const close = (): void => {
    process.off("SIGINT", windUp);
    stream.destroy();
  };
  async function* pieces(): AsyncGenerator<Buffer> {
    yield head;
    yield* source;
    close();
  }
  return { name, path, head, pipe: { pieces: pieces(), close } };
}

function fileInput(path: string, name: string): Input {
  if (!statSync(path).isFile()) throw notAFile(name);
  const descriptor = openSync(path, "r");
  try {
    return { name, path, head: readAt(descriptor, 0, PREAMBLE_SIZE), pipe: undefined };
  } finally {
    closeSync(descriptor);
  }
}

async function standardInput(name: string): Promise<Input> {
  if (isatty(STDIN)) throw terminalInput();
  const status = fstatSync(STDIN);
  const isPipe = status.isFIFO() || status.isSocket();
  return isPipe ? pipeInput(process.stdin, STDIN_PATH, name) : fileInput(STDIN_PATH, name);
}

export async function openInput(path: string): Promise<Input> {
  const name = isStandardInput(path) ? "standard input" : path;
  try {
    if (isStandardInput(path)) return await standardInput(name);
    if (!statSync(path).isFIFO()) return fileInput(path, name);
    // Unlike a file stream, a socket can be closed while it waits.
    return await pipeInput(new Socket({ fd: await promisify(open)(path, "r"), writable: false }), path, name);
  } catch (error) {
    throw error instanceof TracepinError ? error : unreadableFile(name, error);
  }
}

export interface ReaderFlags {
  readonly sourceDir?: readonly string[];
  readonly debugDir?: readonly string[] | undefined;
  readonly program?: string | undefined;
}

/** The --program that is needed to read a tfile of GDB's. Refuses an input that is neither a tfile nor our trace. */
async function programFor({ name, head }: Input, { program }: ReaderFlags): Promise<string | undefined> {
  const gdb = versionOf(head) ? undefined : await import("../gdb/format/tfile.js");
  if (!gdb || !head.toString("latin1").startsWith(gdb.TFILE_MAGIC)) return void checkPreamble(name, head);
  if (program === undefined) throw gdbTraceNeedsProgram(name);
  return program;
}

/** Every command then says the same of a trace's damage, however little of the trace it reads. */
function checkedIfSmall(file: TraceFile): TraceFile {
  if (file.frameCount <= MOST_CHECKED_AT_ONCE) file.check();
  return file;
}

/** Debug files are looked for only where the user has said where, so that reading a trace needs none. */
async function openNamed(path: string, name: string, { debugDir }: ReaderFlags): Promise<TraceFile> {
  if (!debugDir && !process.env.DEBUGINFOD_URLS?.trim()) return TraceFile.open(path, name);
  const naming = new (await import("../../command/naming.js")).TraceNaming(debugDir ?? []);
  const file = TraceFile.open(path, name, naming);
  naming.warnOfOtherBuilds();
  return file;
}

async function fileOf(input: Input, flags: ReaderFlags): Promise<TraceFile> {
  const { name, pipe } = input;
  let copy: Spool | undefined;
  let converted: Spool | undefined;
  try {
    const program = await programFor(input, flags);
    if (pipe) copy = new Spool(name);
    for await (const piece of pipe?.pieces ?? []) copy!.append(piece);
    const { path } = copy ?? input;
    if (program === undefined) return checkedIfSmall(await openNamed(path, name, flags));
    const { convertTfile } = await import("../gdb/import/convert.js");
    converted = new Spool(name);
    convertTfile(path, program, (bytes) => converted!.append(bytes), name);
    return TraceFile.open(converted.path, name);
  } finally {
    for (const each of [converted, copy, pipe]) each?.close();
  }
}

/** Opens a file, `-` or a pipe, which holds a trace of tracepin's or of GDB's. */
export async function openReadable(path: string, flags: ReaderFlags): Promise<TraceFile> {
  return fileOf(await openInput(path), flags);
}

export function warnOfDamage(name: string, damage: readonly string[]): void {
  for (const each of damage) warn(`${name}: ${each}`);
}

/** Opens the trace for `use`, and afterwards warns of any damage that was found in it. */
export async function withTrace(
  path: string | Input,
  flags: ReaderFlags,
  use: (file: TraceFile, sources: Sources) => Promise<unknown>,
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

/** Says what the run itself left out of a trace, since counts and totals that are made from it fall short by that. */
export function warnOfLosses(name: string, { catalogue }: { readonly catalogue: Catalogue }): void {
  const { lost, isSampledDown } = catalogue;
  if (lost > 0) warn(`${name}: the run lost ${lost} of its snapshots; \`tracepin info\` says whose`);
  if (isSampledDown)
    warn(`${name}: --max-overhead kept only a sample, so counts and totals fall short; \`tracepin info\` says how far`);
}
