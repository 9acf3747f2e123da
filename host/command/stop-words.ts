import type { StopReason } from "../trace/notes.js";

export const STOP_WORDS: Record<StopReason, string> = {
  exited: "the program ended",
  exec: "the process became another program by exec",
  duration: "the time was up",
  limit: "a tracepoint reached its limit",
  interrupted: "the run was stopped",
  "max-size": "the trace reached --max-size",
  "buffer-full": "the buffer filled",
  seccomp: "the program was about to install a seccomp filter that forbids a call which tracing needs",
  failed: "tracepin failed",
  cut: "the trace is cut short",
  running: "the run was still going",
};
