// Where a trace comes from: a file, standard input, a FIFO, or the shell's <(…).

import { closeSync, fstatSync, open, openSync, statSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { isatty } from "node:tty";
import { promisify } from "node:util";
import { STDIN } from "../../command/streams.js";
import { TracepinError } from "../../model/error.js";
import { hasCode } from "../../system/errno.js";
import { PREAMBLE_SIZE } from "../../trace/chunk.js";
import { notAFile, terminalInput, unreadableFile } from "../../trace/errors.js";
import { readAt } from "../../trace/trace-file.js";

const STDIN_PATH = "/dev/stdin";
/** Ctrl-C reaches both ends of a pipeline. The recorder has this long to finish the trace. */
const GRACE_MS = 5000;

export const isStandardInput = (path: string): boolean => path === "-" || path === STDIN_PATH;

export interface Pipe {
  /** From the first byte. */
  readonly pieces: AsyncIterable<Buffer>;
  close(): void;
}

export interface Input {
  /** For messages. */
  readonly name: string;
  readonly path: string;
  /** Enough bytes to tell what it is. */
  readonly opening: Buffer;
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
  let opening = Buffer.alloc(0);
  while (opening.length < PREAMBLE_SIZE) {
    const piece = await source.next();
    if (piece.done) break;
    opening = Buffer.concat([opening, piece.value]);
  }
  const windUp = (): void => void setTimeout(() => stream.destroy(), GRACE_MS).unref();
  process.once("SIGINT", windUp);
  const close = (): void => {
    process.off("SIGINT", windUp);
    stream.destroy();
  };
  async function* pieces(): AsyncGenerator<Buffer> {
    yield opening;
    yield* source;
    close();
  }
  return { name, path, opening, pipe: { pieces: pieces(), close } };
}

function fileInput(path: string, name: string): Input {
  if (!statSync(path).isFile()) throw notAFile(name);
  const descriptor = openSync(path, "r");
  try {
    return { name, path, opening: readAt(descriptor, 0, PREAMBLE_SIZE), pipe: undefined };
  } finally {
    closeSync(descriptor);
  }
}

async function standardInput(name: string): Promise<Input> {
  if (isatty(STDIN)) throw terminalInput();
  const status = fstatSync(STDIN);
  return status.isFIFO() || status.isSocket()
    ? pipeInput(process.stdin, STDIN_PATH, name)
    : fileInput(STDIN_PATH, name);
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
