// What tracepin keeps between runs, in the user's cache directory. An entry is one file: its contents, and then a checksum
// that also covers its name. The name is a hash of the key and of this build of tracepin. An entry appears by a rename
// and is never written again, so a reader needs no lock, and may map it. Whatever goes wrong here is only a miss.

import { createHash } from "node:crypto";
import {
  type BigIntStats,
  close,
  closeSync,
  constants,
  fstatSync,
  futimesSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  statfsSync,
  type Stats,
  statSync,
  unlinkSync,
  writev,
  writevSync,
} from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join } from "node:path";
import { deserialize, serialize } from "node:v8";
import { crc32 } from "node:zlib";
import { once } from "../model/memo.js";
import { BUILT_FILES } from "./built-files.js";
import { unlessFailed } from "./errno.js";
import { checksumOf } from "./libdeflate.js";

const MEGABYTE = 1 << 20;
const MOST = { bytes: 1024 * MEGABYTE, entries: 2048 };
const LARGEST_ENTRY = MOST.bytes / 2;
/** Looking at every entry takes milliseconds, so each look makes room for this much more. */
const BETWEEN_TRIMS = { bytes: 16 * MEGABYTE, entries: 128 };
/** The disk may be that of the trace, or of the program's own data. */
const LEAST_FREE_BYTES = 256 * MEGABYTE;
const CHECKSUM_SIZE = Uint32Array.BYTES_PER_ELEMENT;
/** It stays in the processor's cache between the copy and the checksum. */
const CHECKED_AT_ONCE = MEGABYTE / 4;
const MODE = { directory: 0o700, entry: 0o600, writableByOthers: 0o022 };
const ROOT_USER = 0;
const NANOSECONDS_A_SECOND = 1_000_000_000n;
/** With those that are still being written, or whose writer was killed. */
const ENTRY_NAME = /^[0-9a-f]{64}(\.\w+)?$/;
/** A draft that has not grown for this long has lost its writer. */
const ABANDONED_AFTER_MS = 10 * 60 * 1000;

/** It holds all that an entry's contents depend on. */
export type CacheKey = readonly (string | Uint8Array)[];

/** Differs once a file has been changed or replaced. An mtime can be copied, but only the kernel sets a ctime. */
export const identityOf = ({ dev, ino, size, ctimeNs }: BigIntStats): string => `${dev} ${ino} ${size} ${ctimeNs}`;

/** False on a file system that keeps whole seconds, and in an image, whose maker chose the times. */
export const hasExactTime = ({ ctimeNs }: BigIntStats): boolean => ctimeNs % NANOSECONDS_A_SECOND !== 0n;

/** Every change to the host's sources makes one of these files anew. */
const buildIdentity = once(() => {
  const files = [BUILT_FILES.command, BUILT_FILES.hostLibrary];
  return [process.version, ...files.map((path) => identityOf(statSync(path, { bigint: true })))].join();
});

const isOwn = ({ uid, mode }: Stats): boolean => uid === process.geteuid!() && (mode & MODE.writableByOthers) === 0;

/** A missing home is not made. Under sudo the home may be another user's, who could not clear what root left there. */
function makeDirectory(path: string): void {
  if ([process.geteuid!(), ROOT_USER].includes(statSync(dirname(path)).uid)) mkdirSync(path, MODE.directory);
}

/** Undefined where there is none that can be trusted. */
export const cacheDirectory = once(() =>
  unlessFailed((): string | undefined => {
    const given = process.env.XDG_CACHE_HOME ?? "";
    const path = join(isAbsolute(given) ? given : join(homedir(), ".cache"), "tracepin/index");
    if (!isAbsolute(path)) return undefined;
    if (!statSync(path, { throwIfNoEntry: false }))
      for (const directory of [dirname(dirname(path)), dirname(path), path])
        unlessFailed(() => makeDirectory(directory));
    const status = statSync(path);
    // Under sudo, another user's link could lead to any directory of root's.
    return status.isDirectory() && isOwn(status) && lstatSync(path).uid === status.uid ? path : undefined;
  }),
);

export const hasCache = (): boolean => cacheDirectory() !== undefined;

function nameOf(key: CacheKey): string {
  const hash = createHash("sha256").update(buildIdentity());
  for (const part of key) hash.update(`\0${part.length}\0`).update(part);
  return hash.digest("hex");
}

// ---- Reading.

/** Gives each piece of the contents the place to be read into. */
type Room = (position: number) => Buffer;

function isIntact(descriptor: number, name: string, size: number, roomAt: Room): boolean {
  let checksum = crc32(name);
  for (let position = 0; position < size;) {
    const room = roomAt(position);
    const length = readSync(descriptor, room, 0, Math.min(room.length, size - position), position);
    if (length === 0) return false;
    checksum = checksumOf(room.subarray(0, length), checksum);
    position += length;
  }
  const stored = Buffer.alloc(CHECKSUM_SIZE);
  return readSync(descriptor, stored, 0, CHECKSUM_SIZE, size) === CHECKSUM_SIZE && stored.readUInt32LE() === checksum;
}

/** `use` must call `check`, and believe the contents only if that holds. */
function withEntry<T>(
  key: CacheKey,
  use: (size: number, check: (roomAt: Room) => boolean, descriptor: number) => T | undefined,
): T | undefined {
  const directory = cacheDirectory();
  if (directory === undefined) return undefined;
  const name = nameOf(key);
  const path = join(directory, name);
  return unlessFailed(() => {
    // A miss is common, and an exception costs more than this.
    if (!lstatSync(path, { throwIfNoEntry: false })?.isFile()) return undefined;
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const status = fstatSync(descriptor);
      const size = status.size - CHECKSUM_SIZE;
      if (!isOwn(status) || size < 0 || size > LARGEST_ENTRY) return undefined;
      const now = new Date();
      unlessFailed(() => futimesSync(descriptor, now, now));
      return use(size, (roomAt) => isIntact(descriptor, name, size, roomAt), descriptor);
    } finally {
      closeSync(descriptor);
    }
  });
}

/** Plain data that `store` was given. Its typed arrays are views of the bytes that were read. */
export function recall<T>(key: CacheKey): T | undefined {
  return withEntry(key, (size, check) => {
    const bytes = Buffer.allocUnsafeSlow(size);
    return check((position) => bytes.subarray(position)) ? (deserialize(bytes) as T) : undefined;
  });
}

const checkingRoom = once(() => Buffer.allocUnsafeSlow(CHECKED_AT_ONCE));

/** Calls `map` with a file that begins with the `size` bytes that `storeBytes` was given, if there is a sound one. */
export function mapBytes(key: CacheKey, size: number, map: (descriptor: number) => boolean): boolean {
  return (
    withEntry(key, (found, check, descriptor) => found === size && check(checkingRoom) && map(descriptor)) ?? false
  );
}

// ---- Writing.

/** What this process may yet write before it must trim again. */
const allowance = { bytes: 0, entries: 0 };

/** Removes the entries that were used longest ago, until there is room for `size` bytes and the allowance. */
function trim(directory: string, size: number): void {
  const entries = readdirSync(directory).flatMap((name) => {
    const status = ENTRY_NAME.test(name) && lstatSync(join(directory, name), { throwIfNoEntry: false });
    return status ? [{ name, status }] : [];
  });
  Object.assign(allowance, { bytes: BETWEEN_TRIMS.bytes + size, entries: BETWEEN_TRIMS.entries });
  const taken = { ...allowance };
  for (const { name, status } of entries.sort((a, b) => b.status.mtimeMs - a.status.mtimeMs)) {
    const isAbandoned = name.includes(".") && Date.now() - status.mtimeMs > ABANDONED_AFTER_MS;
    const fits = !isAbandoned && taken.bytes + status.size <= MOST.bytes && taken.entries < MOST.entries;
    if (fits) Object.assign(taken, { bytes: taken.bytes + status.size, entries: taken.entries + 1 });
    else unlessFailed(() => unlinkSync(join(directory, name)));
  }
}

interface Draft {
  readonly descriptor: number;
  readonly pieces: Uint8Array[];
  /** Once it is closed. It becomes the entry if all of it was written. */
  finish(written: number | undefined): void;
}

function beginEntry(key: CacheKey, bytes: Uint8Array): Draft | undefined {
  const directory = cacheDirectory();
  if (directory === undefined || bytes.length > LARGEST_ENTRY) return undefined;
  const [name, size] = [nameOf(key), bytes.length + CHECKSUM_SIZE];
  const path = join(directory, name);
  // Processes in different pid namespaces may share a home.
  const draft = `${path}.${process.pid}_${process.hrtime.bigint()}`;
  const descriptor = unlessFailed(() => {
    if (size > allowance.bytes || allowance.entries === 0) trim(directory, size);
    const { bavail, bsize } = statfsSync(directory);
    return bavail * bsize - size < LEAST_FREE_BYTES ? undefined : openSync(draft, "wx", MODE.entry);
  });
  if (descriptor === undefined) return undefined;
  allowance.bytes -= size;
  allowance.entries--;
  const checksum = Buffer.alloc(CHECKSUM_SIZE);
  checksum.writeUInt32LE(checksumOf(bytes, crc32(name)));
  const finish = (written: number | undefined): void => {
    const isInPlace = unlessFailed(() => {
      if (written === size) renameSync(draft, path);
      return written === size;
    });
    if (!isInPlace) unlessFailed(() => unlinkSync(draft));
  };
  return { descriptor, pieces: [bytes, checksum], finish };
}

/** `value` is plain data. */
export function store(key: CacheKey, value: unknown): void {
  // V8 gives up on data that nests too deeply.
  const bytes = cacheDirectory() && unlessFailed(() => serialize(value));
  const draft = bytes && beginEntry(key, bytes);
  if (!draft) return;
  const written = unlessFailed(() => writevSync(draft.descriptor, draft.pieces));
  unlessFailed(() => closeSync(draft.descriptor));
  draft.finish(written);
}

/** Another thread writes the bytes, which must stay as they are until this settles. */
export async function storeBytes(key: CacheKey, bytes: Uint8Array): Promise<void> {
  const draft = beginEntry(key, bytes);
  if (!draft) return;
  const { descriptor, pieces } = draft;
  const written = await new Promise<number>((resolve) => writev(descriptor, pieces, (_, length) => resolve(length)));
  // Over a network, this is when the bytes are sent.
  await new Promise((resolve) => close(descriptor, resolve));
  draft.finish(written);
}

/** The plain data that `compute` gives, from an earlier run if one has stored it. */
export function remembered<T extends object>(key: CacheKey, compute: () => T): T {
  let value = recall<T>(key);
  if (value === undefined) store(key, (value = compute()));
  return value;
}
