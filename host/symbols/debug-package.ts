import { spawnSync } from "node:child_process";

/** Packages whose debug files are not in the `-dbgsym` package that Debian builds by itself. */
const EXCEPTIONS: readonly [RegExp, string][] = [
  [/^libc(6|-bin)$/, "libc6-dbg"],
  [/^(?:lib)?(python3\.\d+)(-minimal|-stdlib)?$/, "$1-dbg"],
  [/^(?:lib)?(lua5\.\d)(-0)?$/, "lib$1-0-dbg"],
];

/** The Debian package with the debug files for an installed program or library. */
export function debugPackageOf(path: string): string | undefined {
  if (!/^\/(usr|lib|bin|sbin|opt)/.test(path) || /[*?[\\]/.test(path)) return undefined;
  // dpkg knows some files by their names from before /usr was merged.
  const { stdout } = spawnSync("dpkg-query", ["--search", path, path.replace(/^\/usr\//, "/")], { encoding: "utf8" });
  const owner = /^([a-z0-9][a-z0-9.+-]+)(:\w+)?: \//m.exec(stdout ?? "")?.[1];
  if (owner === undefined) return undefined;
  const exception = EXCEPTIONS.find(([pattern]) => pattern.test(owner));
  return exception ? owner.replace(...exception) : `${owner}-dbgsym (from Debian's debug archive)`;
}
