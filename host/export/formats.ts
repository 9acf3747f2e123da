export const FORMATS = ["perfetto", "chrome", "ctf", "parquet", "csv", "folded", "callgrind", "gdb", "tpin"] as const;
export type Format = (typeof FORMATS)[number];
