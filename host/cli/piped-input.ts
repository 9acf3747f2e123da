// A trace that comes down a pipe: standard input, a FIFO, or the shell's <(…).

import { fstatSync, open, type Stats, statSync } from "node:fs";
import { Socket } from "node:net";
import type { Readable } from "node:stream";
import { isatty } from "node:tty";
import { promisify } from "node:util";
import { hasCode } from "../system/errno.js";
import { PREAMBLE_SIZE } from "../trace/chunk.js";
import { terminalInput, unreadableFile } from "../trace/errors.js";

const STDIN = 0;
const STDIN_PATH = "/dev/stdin";
/** Ctrl-C reaches both ends of a pipeline. The recorder has this long to finish the trace. */
const GRACE_MS = 5000;

export const isStandardInput = (path: string): boolean => path === "-" || path === STDIN_PATH;

export interface Pipe {
  /** The first bytes, which `pieces` gives again. */
  readonly opening: Buffer;
  readonly pieces: AsyncIterable<Buffer>;
  close(): void;
}

export interface Input {
  /** For messages. */
  readonly name: string;
  readonly path: string;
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

async function pipeOf(stream: Readable, name: string): Promise<Pipe> {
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
  return { opening, pieces: pieces(), close };
}

const isPipe = (status: Stats): boolean => status.isFIFO() || status.isSocket();

export async function openInput(path: string): Promise<Input> {
  if (isStandardInput(path)) {
    if (isatty(STDIN)) throw terminalInput();
    const name = "standard input";
    return { name, path: STDIN_PATH, pipe: isPipe(fstatSync(STDIN)) ? await pipeOf(process.stdin, name) : undefined };
  }
  let descriptor: number;
  try {
    if (!statSync(path).isFIFO()) return { name: path, path, pipe: undefined };
    descriptor = await promisify(open)(path, "r");
  } catch (error) {
    throw unreadableFile(path, error);
  }
  // Unlike a file stream, a socket can be closed while it waits.
  return { name: path, path, pipe: await pipeOf(new Socket({ fd: descriptor, writable: false }), path) };
}
