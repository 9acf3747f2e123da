import { TraceFile } from "../trace/trace-file.js";
import { warn } from "./streams.js";

/** Afterwards, says what the trace was found to lack. */
export async function withTrace(path: string, use: (file: TraceFile) => Promise<unknown>): Promise<void> {
  const file = TraceFile.open(path);
  try {
    await use(file);
    for (const damage of file.damage) warn(`${path}: ${damage}`);
  } finally {
    file.close();
  }
}
