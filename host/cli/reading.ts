import { TraceFile } from "../trace/trace-file.js";
import { Sources } from "../values/sources.js";
import { warn } from "./streams.js";

export interface ReaderFlags {
  readonly sourceDir?: readonly string[];
  readonly program?: string;
}

/** Afterwards, says what the trace was found to lack. */
export async function withTrace(
  path: string,
  use: (file: TraceFile, sources: Sources) => Promise<unknown>,
  flags: ReaderFlags = {},
): Promise<void> {
  const file = TraceFile.open(path);
  try {
    await use(file, new Sources(new Map(), flags.sourceDir));
    for (const damage of file.damage) warn(`${path}: ${damage}`);
  } finally {
    file.close();
  }
}
