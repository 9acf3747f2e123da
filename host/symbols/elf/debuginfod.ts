// Asks the servers in DEBUGINFOD_URLS through libdebuginfod, as libdw does, so its cache and settings apply.

import { closeSync, readlinkSync } from "node:fs";
import { once } from "../../model/memo.js";
import { loadLibrary, NULL, type Pointer } from "../native.js";

/** Says that the build id is given as hexadecimal text. */
const HEX_BUILD_ID = 0;

interface Client {
  begin(): Pointer;
  end(client: Pointer): void;
  find(client: Pointer, id: string, length: number, path: Pointer): number;
}

const client = once((): Client => {
  const library = loadLibrary("libdebuginfod.so.1", "libdebuginfod1");
  return {
    begin: library.func("uintptr_t debuginfod_begin()"),
    end: library.func("void debuginfod_end(uintptr_t)"),
    find: library.func("int debuginfod_find_debuginfo(uintptr_t, const char *, int, uintptr_t)"),
  };
});

export function hasDebugServers(): boolean {
  return Boolean(process.env.DEBUGINFOD_URLS?.trim());
}

/** Gives the file's path in the cache. */
export function fetchDebugFile(buildId: string): string | undefined {
  if (!hasDebugServers()) return undefined;
  const session = client().begin();
  if (session === NULL) return undefined;
  const descriptor = client().find(session, buildId, HEX_BUILD_ID, NULL);
  client().end(session);
  if (descriptor < 0) return undefined;
  const path = readlinkSync(`/proc/self/fd/${descriptor}`);
  closeSync(descriptor);
  return path;
}
