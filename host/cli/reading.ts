import { checkPreamble } from "../trace/contents.js";
import { Spool } from "../trace/spool.js";
import { TraceFile } from "../trace/trace-file.js";
import { Sources } from "../values/sources.js";
import { type Input, openInput } from "./piped-input.js";
import { warn } from "./streams.js";

export interface ReaderFlags {
  readonly sourceDir?: readonly string[];
  readonly program?: string | undefined;
}

export async function fileOf({ name, path, pipe }: Input, flags: ReaderFlags): Promise<TraceFile> {
  if (!pipe) return TraceFile.open(path, name);
  const spool = new Spool(name);
  try {
    checkPreamble(name, pipe.opening);
    for await (const piece of pipe.pieces) spool.append(piece);
    return await fileOf({ name, path: spool.path, pipe: undefined }, flags);
  } finally {
    pipe.close();
    spool.close();
  }
}

/** Opens a file, `-` or a pipe. */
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
