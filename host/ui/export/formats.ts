export const FORMATS = [
  "perfetto",
  "chrome",
  "ctf",
  "parquet",
  "csv",
  "folded",
  "callgrind",
  "pprof",
  "otlp",
  "gdb",
  "tpin",
] as const;
export type Format = (typeof FORMATS)[number];

/** What folded stacks and callgrind's format can sum. */
export const WEIGHTS = ["samples", "waits", "allocated", "peak", "live", "calls"] as const;
export type Weight = (typeof WEIGHTS)[number];
