import { statSync } from "node:fs";
import { libc } from "../system/libc.js";

const SET_ID_BITS = 0o6000;
const getxattr = libc.func("long getxattr(str path, str name, void *value, size_t size)");

/** Under an unprivileged tracer, a set-id program, or one with file capabilities, runs without them. */
export function wouldLosePrivileges(path: string): boolean {
  if (process.geteuid?.() === 0) return false;
  try {
    return (statSync(path).mode & SET_ID_BITS) !== 0 || (getxattr(path, "security.capability", null, 0) as number) > 0;
  } catch {
    return false;
  }
}
