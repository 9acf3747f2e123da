import type { TraceFile } from "../trace/trace-file.js";
import { warn } from "./streams.js";

export function warnOfLosses(path: string, { lost }: TraceFile): void {
  if (lost > 0) warn(`${path}: the run lost ${lost} of its snapshots; \`tracepin info\` says whose`);
}
