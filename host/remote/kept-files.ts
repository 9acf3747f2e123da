// Whole files in the cache, each named by the SHA-256 of its contents: the archive for hosts, and copies of their programs.

import { createHash, randomBytes } from "node:crypto";
import { closeSync, fstatSync, openSync, readSync, renameSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { cacheDirectory, hasExactTime, identityOf, remembered } from "../system/cache.js";
import { unlessFailed } from "../system/errno.js";

const HASHED_AT_ONCE = 1 << 18;
const PRIVATE = 0o600;

export interface Contents {
  readonly digest: string;
  readonly size: number;
}

function hash(descriptor: number, onProgress?: () => void): Contents {
  const [sum, piece] = [createHash("sha256"), Buffer.allocUnsafe(HASHED_AT_ONCE)];
  let size = 0;
  for (let length; (length = readSync(descriptor, piece, 0, piece.length, size)) > 0; size += length) {
    sum.update(piece.subarray(0, length));
    onProgress?.();
  }
  return { digest: sum.digest("hex"), size };
}

/** Each version of a file is read once. */
export function contentsOf(descriptor: number, onProgress?: () => void): Contents {
  const status = fstatSync(descriptor, { bigint: true });
  const compute = (): Contents => hash(descriptor, onProgress);
  return hasExactTime(status) ? remembered(["contents", identityOf(status)], compute) : compute();
}

/** Gives a descriptor, if the file has just these contents. */
export function openIfSame(path: string, { digest, size }: Contents): number | undefined {
  const status = unlessFailed(() => statSync(path));
  const descriptor = status?.isFile() && status.size === size ? unlessFailed(() => openSync(path, "r")) : undefined;
  if (descriptor === undefined || contentsOf(descriptor).digest === digest) return descriptor;
  closeSync(descriptor);
  return undefined;
}

export function openKept(contents: Contents): number | undefined {
  const directory = cacheDirectory();
  const isName = /^[0-9a-f]+$/.test(contents.digest);
  return directory && isName ? openIfSame(join(directory, contents.digest), contents) : undefined;
}

/** Gives the file that `write` has filled, still open. Where there is no cache, it lasts until it is closed. */
export function keep(write: (descriptor: number) => void): Contents & { descriptor: number } {
  const directory = cacheDirectory();
  // The cache clears a draft of this form once it has been abandoned.
  const draft = join(directory ?? tmpdir(), `${randomBytes(32).toString("hex")}.draft`);
  const descriptor = openSync(draft, "wx+", PRIVATE);
  try {
    if (!directory) rmSync(draft);
    write(descriptor);
    const contents = hash(descriptor);
    if (directory) renameSync(draft, join(directory, contents.digest));
    return { ...contents, descriptor };
  } catch (error) {
    closeSync(descriptor);
    rmSync(draft, { force: true });
    throw error;
  }
}
