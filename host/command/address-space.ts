// Running under a limit on tracepin's own address space, as `ulimit -v` sets.

import { constants } from "node:os";
import { setFlagsFromString } from "node:v8";
import { refused, type TracepinError } from "../model/error.js";
import { hasCode } from "../system/errno.js";
import { readLimit } from "../system/proc.js";

const KB = 1024;
const RESERVED_BY_NODE_KB = 700_000;
/** native/tools/front.c has the same number and the same words. */
const LEAST_KB = 1_000_000;
/** Without this flag, V8 reserves 10 GB around the memory of each WebAssembly instance. */
const NO_GUARD_REGIONS = "--disable-wasm-trap-handler";
/** Without this variable, glibc reserves 64 MB for each thread that allocates. */
const ONE_ARENA = { MALLOC_ARENA_MAX: "1" };
const WASM_PAGE_KB = 64;
const MOST_WASM_PAGES = 65_536;
/** The share of what Node leaves. V8 reserves all that an instance may ever use, or else as much of it as fits. */
const SHARE_OF_A_WASM_INSTANCE = 1 / 8;
const OUT_OF_MEMORY = ["ENOMEM", "ERR_MEMORY_ALLOCATION_FAILED", "ERR_DLOPEN_FAILED"];

const limitInKb = (): number => Math.floor((readLimit("self", "address space")?.soft ?? Infinity) / KB);

function tooLittle(mend: string): TracepinError {
  return refused(`its address space is limited to ${limitInKb()} KB, which is too little`, mend);
}

/** Does nothing where there is no limit. */
export async function fitAddressSpace(): Promise<void> {
  const limit = limitInKb();
  if (limit === Infinity) return;
  if (limit < LEAST_KB) throw tooLittle(`raise the limit to \`ulimit -v ${LEAST_KB}\` or more`);
  // These two settings count only at Node's start.
  if (!process.execArgv.includes(NO_GUARD_REGIONS)) (await import("./restart.js")).restart(NO_GUARD_REGIONS, ONE_ARENA);
  const pages = Math.floor(((limit - RESERVED_BY_NODE_KB) * SHARE_OF_A_WASM_INSTANCE) / WASM_PAGE_KB);
  setFlagsFromString(`--wasm-max-mem-pages=${Math.min(pages, MOST_WASM_PAGES)}`);
}

/** Gives the error itself unless it is a failure to allocate, under a limit. */
export function blameAddressSpace(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  // V8 refuses a buffer or WebAssembly's memory with a RangeError. Those that Node throws for bad arguments have codes.
  const isRefusedByV8 = error instanceof RangeError && !("code" in error);
  const isRefusedByLibc = "errno" in error && error.errno === constants.errno.ENOMEM;
  const isCause = (isRefusedByV8 || isRefusedByLibc || hasCode(error, ...OUT_OF_MEMORY)) && limitInKb() < Infinity;
  return isCause ? tooLittle("raise the limit with `ulimit -v`; a run with a smaller --buffer-size needs less") : error;
}
