// An output file is written under another name, and takes its place only when it is whole.

import { randomBytes } from "node:crypto";
import { closeSync, mkdirSync, openSync, realpathSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Writable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { setImmediate } from "node:timers/promises";
import { TracepinError } from "../model/error.js";
import { describeSystemError, hasCode } from "../system/errno.js";
import { ENDING_SIGNALS } from "../system/signals.js";
import { openStdout } from "./streams.js";

/** Only the owner may read the output, since a trace holds a program's memory. */
export const PRIVATE = { file: 0o600, directory: 0o700 };

/** Bytes have been written by the time that the next piece is asked for, so their memory may be used again. */
export type Piece = string | Uint8Array;

export const ELSEWHERE = "choose another place with -o";

export const unwritable = (path: string, cause: unknown): TracepinError =>
  new TracepinError("file", `cannot write ${path}: ${describeSystemError(cause)}`, [ELSEWHERE]);

function explained(path: string, error: unknown): unknown {
  return error instanceof Error && "syscall" in error ? unwritable(path, error) : error;
}

/** A reader that leaves early, as `head` does, is no error. */
async function pour(pieces: Iterable<Piece>, stream: NodeJS.WritableStream, name: string): Promise<void> {
  async function* unhurried(): AsyncGenerator<Piece> {
    for (const piece of pieces) {
      yield piece.length > 0 ? piece : await setImmediate("");
      if (typeof piece !== "string") await new Promise((resolve) => stream.write("", resolve));
    }
  }
  try {
    await pipeline(unhurried, stream);
  } catch (error) {
    if (!hasCode(error, "EPIPE")) throw explained(name, error);
  }
}

/** As `pour`. This thread writes by itself, which takes less time than handing each piece to another. */
async function pourInto(descriptor: number, pieces: Iterable<Piece>): Promise<void> {
  try {
    for (const piece of pieces) {
      writeFileSync(descriptor, piece);
      // Signals are seen only between turns.
      await setImmediate();
    }
  } catch (error) {
    if (!hasCode(error, "EPIPE")) throw error;
  } finally {
    closeSync(descriptor);
  }
}

/** `write` makes the file that it is given. Its name starts with a dot, which readers of a directory pass over. */
export async function replaceFile(path: string, write: (draft: string) => Promise<void>): Promise<void> {
  const draft = join(dirname(path), `.tracepin-${randomBytes(4).toString("hex")}`);
  const abandon = (signal: NodeJS.Signals): void => {
    rmSync(draft, { force: true });
    process.kill(process.pid, signal);
  };
  for (const signal of ENDING_SIGNALS) process.once(signal, abandon);
  try {
    await write(draft);
    renameSync(draft, path);
  } catch (error) {
    if (statSync(dirname(path), { throwIfNoEntry: false })?.isDirectory()) rmSync(draft, { force: true });
    throw explained(path, error);
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, abandon);
  }
}

/** A pipe or a device is written as it is, and a symbolic link is followed. */
export async function writeFile(path: string, pieces: Iterable<Piece>): Promise<void> {
  try {
    const existing = statSync(path, { throwIfNoEntry: false });
    if (existing && !existing.isFile()) return await pourInto(openSync(path, "w"), pieces);
    await replaceFile(existing ? realpathSync(path) : path, (draft) =>
      pourInto(openSync(draft, "wx", PRIVATE.file), pieces),
    );
  } catch (error) {
    throw explained(path, error);
  }
}

export function makeDirectory(path: string): void {
  try {
    mkdirSync(path, { recursive: true, mode: PRIVATE.directory });
  } catch (error) {
    throw unwritable(path, error);
  }
}

/** `-` is standard output. */
export function writeOutput(output: string, pieces: Iterable<Piece>): Promise<void> {
  if (output !== "-") return writeFile(output, pieces);
  // A pipeline closes its stream when a write fails, and standard output must stay open.
  const stdout = openStdout();
  const front = new Writable({
    write: (part: Buffer, _, done) => stdout.write(part, done),
    writev: (parts, done) => stdout.write(Buffer.concat(parts.map(({ chunk }) => chunk as Buffer)), done),
  });
  return pour(pieces, front, "standard output");
}
