// Finds the text of source files. Their paths come from a trace, which may be anyone's.

import { createHash } from "node:crypto";
import { closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { isAbsolute, join, normalize, resolve, sep } from "node:path";
import type { SourcePosition } from "../../model/location.js";
import { cached } from "../../model/memo.js";
import { unlessFailed } from "../../system/errno.js";
import { forTerminalWithTabs } from "./terminal.js";

const MAX_SOURCE_BYTES = 64 << 20;

export interface SourceText {
  /** Where it was read from. Undefined for one that the trace holds. */
  readonly path: string | undefined;
  readonly bytes: Buffer;
  readonly text: string;
  /** Line 1 is first. They have no line ends, and control characters other than tabs are spelt out. */
  readonly lines: readonly string[];
}

/** The path that a position's file had where it was compiled. A trace holds its sources under this. */
export function recordedPath({ file, directory = "" }: SourcePosition): string | undefined {
  if (file === undefined) return undefined;
  return isAbsolute(file) ? normalize(file) : join(directory, file);
}

/** Longest first. None leads out of the directory that it is joined to. */
function tailsOf(path: string): string[] {
  const parts = path.split(sep).filter((part) => part !== "" && part !== "..");
  return parts.map((_, index) => parts.slice(index).join(sep));
}

/** Undefined for what is no text file. */
export function readSource(path: string): Buffer | undefined {
  // Merely opening a device can act on it. The files of /proc claim to be empty, and some never end.
  const status = statSync(path);
  if (!status.isFile() || status.size === 0 || status.size > MAX_SOURCE_BYTES) return undefined;
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const room = Buffer.allocUnsafe(status.size);
  const size = unlessFailed(() => readSync(descriptor, room));
  closeSync(descriptor);
  const bytes = room.subarray(0, size);
  return size === undefined || bytes.includes(0) ? undefined : bytes;
}

export const linesOf = (text: string): string[] => text.split(/\r\n?|\n/);

/** These two are for text with a character for each byte. */
export const BOM = "\xef\xbb\xbf";
export const withoutBom = (text: string): string => (text.startsWith(BOM) ? text.slice(BOM.length) : text);

export const md5Of = (bytes: Buffer): string => createHash("md5").update(bytes).digest("hex");

function sourceOf(path: string | undefined, bytes: Buffer): SourceText {
  const text = new TextDecoder().decode(bytes);
  const lines = linesOf(text);
  if (lines.at(-1) === "") lines.pop();
  return { path, bytes, text, lines: lines.map(forTerminalWithTabs) };
}

export class Sources {
  readonly #found = new Map<string, SourceText | undefined>();

  constructor(
    /** Texts that the trace holds, by `recordedPath`. */
    private readonly embedded: ReadonlyMap<string, string>,
    private readonly directories: readonly string[] = [],
  ) {}

  /** From the trace, or else from the directory that has the longest tail of its path, or else from that path. */
  find(position: SourcePosition): SourceText | undefined {
    const path = recordedPath(position);
    return path === undefined ? undefined : cached(this.#found, path, () => this.#load(path));
  }

  #load(recorded: string): SourceText | undefined {
    const embedded = this.embedded.get(recorded);
    if (embedded !== undefined) return sourceOf(undefined, Buffer.from(embedded));
    const nearby = tailsOf(recorded).flatMap((tail) => this.directories.map((directory) => join(directory, tail)));
    for (const path of [...nearby, recorded]) {
      const bytes = unlessFailed(() => readSource(path));
      if (bytes) return sourceOf(resolve(path), bytes);
    }
    return undefined;
  }
}
