import { randomBytes } from "node:crypto";
import { closeSync, createReadStream, createWriteStream, fstatSync, openSync, writeSync } from "node:fs";
import { constants, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Writable } from "node:stream";
import type { TracepinError } from "../model/error.js";
import { libc, SystemError } from "../system/libc.js";
import { type Chunk, chunkHeader, preamble, PREAMBLE_SIZE } from "./chunk.js";
import { isWorthKeeping } from "./earlier-file.js";
import { unwritableFile } from "./errors.js";
import type { RunNote } from "./notes.js";
import { PageRecycler } from "./page-recycler.js";

/** A trace holds a program's memory. */
const PRIVATE = 0o600;
/** This much may wait in memory for a slow disk, before the shared buffer is left to fill instead. */
const MOST_UNWRITTEN = 16 << 20;
const MOST_READ_AT_ONCE = 1 << 20;

const O_TMPFILE = 0o20000000 | constants.O_DIRECTORY;
const AT = { FDCWD: -100, SYMLINK_FOLLOW: 0x400 };

const linkat = libc.func("int linkat(int fromDirectory, str from, int toDirectory, str to, int flags)");

interface NewFile {
  /** The file's name until `commit`. Where the file system has O_TMPFILE there is none, so a killed run leaves nothing. */
  readonly draft: string | undefined;
  readonly path: string;
  readonly descriptor: number;
}

/** Where a trace's chunks go. A file takes its name only at `commit`, so a run that fails to start displaces nothing. */
export class TraceOutput {
  /** The first write that failed. Later chunks are dropped. */
  failure: TracepinError | undefined;
  readonly #name: string;
  readonly #stream: Writable;
  readonly #file: NewFile | undefined;
  readonly #ownsStream: boolean;
  readonly #recycler: PageRecycler | undefined;
  #written = Promise.resolve();
  #size = PREAMBLE_SIZE;

  /** Writing the preamble at once shows up a full disk before the process is touched. */
  constructor(destination: string | Writable) {
    this.#ownsStream = typeof destination === "string";
    this.#name = typeof destination === "string" ? destination : "the trace";
    if (typeof destination === "string") {
      ({ stream: this.#stream, file: this.#file } = openFile(destination));
    } else {
      this.#stream = destination;
    }
    this.#recycler = this.#file && new PageRecycler(this.#file.descriptor);
    this.#stream.on("error", (error) => this.#fail(error));
  }

  get isCongested(): boolean {
    return !this.failure && this.#stream.writableLength > MOST_UNWRITTEN;
  }

  /** Whether the destination is a regular file, which can be read back. */
  get isFile(): boolean {
    return this.#file !== undefined;
  }

  isAt(path: string): boolean {
    const [own, other] = [this.#file && fstatSync(this.#file.descriptor), statSync(path, { throwIfNoEntry: false })];
    return own !== undefined && own.ino === other?.ino && own.dev === other.dev;
  }

  /** Whether `commit` would push out a file that is worth keeping. */
  get displaces(): boolean {
    return this.#file !== undefined && isWorthKeeping(this.#file.path);
  }

  /** How many bytes it has been given. */
  get size(): number {
    return this.#size;
  }

  /** A checkpoint of `run` is replaced, and not kept as the older file. */
  commit(run?: RunNote): void {
    if (!this.#ownsStream) this.#put(preamble());
    if (!this.#file) return;
    const { draft, path, descriptor } = this.#file;
    try {
      if (isWorthKeeping(path, run)) renameSync(path, `${path}.old`);
      if (draft) renameSync(draft, path);
      else nameFile(descriptor, path);
    } catch (error) {
      throw unwritableFile(this.#name, error);
    }
  }

  write(chunk: Chunk): void {
    this.#stream.cork();
    this.#put(chunkHeader(chunk));
    // Another's stream may keep what it is given.
    this.#put(chunk.payload, this.#ownsStream ? chunk.onWritten : undefined);
    this.#stream.uncork();
    this.#recycler?.tend(this.#size - this.#stream.writableLength, this.#stream.writableLength);
  }

  /** Waits whenever the destination falls behind. */
  async writeAll(pieces: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> {
    for await (const bytes of pieces) {
      this.#put(bytes);
      if (this.isCongested) await this.#written;
    }
    await this.#written;
    if (this.failure) throw this.failure;
  }

  /** The bytes of the chunks that a file has been given until now. */
  readBack(): AsyncIterable<Buffer> {
    const [written, end, fd] = [this.#written, this.#size - 1, this.#file!.descriptor];
    return (async function* (): AsyncGenerator<Buffer> {
      await written;
      yield* createReadStream(`/proc/self/fd/${fd}`, { start: PREAMBLE_SIZE, end, highWaterMark: MOST_READ_AT_ONCE });
    })();
  }

  async close(): Promise<void> {
    await this.#written;
    await this.#recycler?.idle;
    if (this.#ownsStream) this.#stream.destroy();
    if (this.#file?.draft) rmSync(this.#file.draft, { force: true });
  }

  #put(bytes: Buffer, onWritten?: () => void): void {
    if (this.failure) return;
    this.#size += bytes.length;
    this.#written = new Promise((resolve) => {
      this.#stream.write(bytes, (error) => resolve(error ? this.#fail(error) : onWritten?.()));
    });
  }

  #fail(error: Error): void {
    this.failure ??= unwritableFile(this.#name, error);
  }
}

function nameFile(descriptor: number, path: string): void {
  const linkAs = (name: string): boolean =>
    linkat(AT.FDCWD, `/proc/self/fd/${descriptor}`, AT.FDCWD, name, AT.SYMLINK_FOLLOW) === 0;
  if (linkAs(path)) return;
  // Only a rename replaces a file in one step. This name is fixed, so that one which a kill leaves is cleared next time.
  const passing = join(dirname(path), `.${basename(path)}.new`);
  rmSync(passing, { force: true });
  if (!linkAs(passing)) throw new SystemError("linkat");
  renameSync(passing, path);
}

function createDraft(path: string): Pick<NewFile, "draft" | "descriptor"> {
  try {
    return { draft: undefined, descriptor: openSync(dirname(path), O_TMPFILE | constants.O_WRONLY, PRIVATE) };
  } catch {
    const draft = `${path}.${randomBytes(4).toString("hex")}.new`;
    return { draft, descriptor: openSync(draft, "wx", PRIVATE) };
  }
}

function openFile(name: string): { stream: Writable; file: NewFile | undefined } {
  let file: NewFile | undefined;
  let descriptor: number | undefined;
  try {
    const existing = statSync(name, { throwIfNoEntry: false });
    if (!existing || existing.isFile()) {
      const path = existing ? realpathSync(name) : name;
      file = { path, ...createDraft(path) };
    }
    descriptor = file?.descriptor ?? openSync(name, "w");
    writeSync(descriptor, preamble());
    return { stream: createWriteStream(name, { fd: descriptor }), file };
  } catch (error) {
    if (descriptor !== undefined) closeSync(descriptor);
    if (file?.draft) rmSync(file.draft);
    throw unwritableFile(name, error);
  }
}
