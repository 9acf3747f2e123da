import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { ROOT } from "./compile.js";

/** Holds libc.so.6 and ld-linux-x86-64.so.2 of glibc 2.41 or later. `scripts/setup test` makes it. */
export const NEW_GLIBC = join(ROOT, "build/glibc");

/** The flag that makes gcc link a program to run on that glibc. An RPATH serves the program's libraries too. */
export const ON_NEW_GLIBC = `-Wl,--dynamic-linker=${NEW_GLIBC}/ld-linux-x86-64.so.2,-rpath=${NEW_GLIBC},--disable-new-dtags`;

const SYSTEM_MINOR = Number(/ 2\.(\d+)/.exec(execFileSync("getconf", ["GNU_LIBC_VERSION"], { encoding: "utf8" }))![1]);

/** From glibc 2.41, the calls that can be cancelled share their `syscall` instructions. This is of the system's glibc. */
export const SHARES_BLOCKING_CALLS = SYSTEM_MINOR >= 41;

/** How the name ends of the function in which a thread of a threaded program makes this blocking call. */
export const functionMaking = (call: string) => (SHARES_BLOCKING_CALLS ? "__syscall_cancel_arch" : call);
