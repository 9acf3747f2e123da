import { join } from "node:path";
import { ROOT } from "./compile.js";

/** Holds libc.so.6 and ld-linux-x86-64.so.2 of glibc 2.41 or later. `scripts/setup test` makes it. */
export const NEW_GLIBC = join(ROOT, "build/glibc");

/** The flag that makes gcc link a program to run on that glibc. An RPATH serves the program's libraries too. */
export const ON_NEW_GLIBC = `-Wl,--dynamic-linker=${NEW_GLIBC}/ld-linux-x86-64.so.2,-rpath=${NEW_GLIBC},--disable-new-dtags`;
