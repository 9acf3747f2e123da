// The standalone archive, which `npm run standalone` writes and `--ssh` copies to a host. It is made of this installation:
// the package, its dependencies, this Node, and the libraries that they load, down to glibc.

import { spawnSync } from "node:child_process";
// prettier-ignore
import {
  chmodSync, cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync,
} from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { basename, dirname, join, relative } from "node:path";
import { BUILT_FILES, IS_STANDALONE, PACKAGE_ROOT } from "../system/built-files.js";
import { libc } from "../system/libc.js";
import { errors } from "./errors.js";

/** The archive's one folder. */
const TOP = "tracepin";
/** Those that tracepin loads by name. */
const LIBRARIES = ["libdw.so.1", "libelf.so.1", "libzstd.so.1", "liblzma.so.5", "libdeflate.so.0"];
/** The libraries that go only with their own loader. */
const GLIBC = /^(ld-linux|lib(c|m|dl|rt|pthread|resolv|util))[.-]/;
const LOADER = "ld-linux-x86-64.so.2";
/** DuckDB would double the archive. */
const LEFT_OUT = /^@duckdb\/|^@types\//;
/** The one of those that the command asks Node for. */
const ABSENT_PACKAGE = "node_modules/@duckdb/node-bindings";
const NEVER_LOADED = /\.(map|d\.[cm]?ts|h|hh|c|cc|cpp)$|musl|\/(docs?|tests?|vendor|esnext)$/;
/** The bundle holds all of it. */
const COMMANDS = "dist/ui";

interface Manifest {
  readonly dependencies?: Record<string, string>;
  readonly optionalDependencies?: Record<string, string>;
}

/** What an archive took from this machine, by the paths here. */
export interface Ingredients {
  readonly packages: readonly string[];
  readonly libraries: readonly string[];
}

function findPackage(name: string, from: string): string | undefined {
  const folders = createRequire(join(realpathSync(from), "package.json")).resolve.paths(`${name}/`) ?? [];
  return folders.map((folder) => join(folder, name)).find((it) => existsSync(join(it, "package.json")));
}

/** The folders of these packages and of all that they need, by the paths that they are to have under one root. */
export function packagesNeededBy(root: string, names?: readonly string[]): Map<string, string> {
  const placed = new Map<string, string>();
  const pending = [{ folder: root, place: ".", names }];
  for (const { folder, place, names: given } of pending) {
    const manifest = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as Manifest;
    for (const name of given ?? Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })) {
      const found = LEFT_OUT.test(name) ? undefined : findPackage(name, folder);
      const top = join("node_modules", name);
      if (!found || placed.get(top) === found) continue;
      const to = placed.has(top) ? join(place, top) : top;
      placed.set(to, found);
      pending.push({ folder: found, place: to, names: undefined });
    }
  }
  return placed;
}

/** By their sonames. Under these variables the loader lists what it would load, and runs nothing. */
function librariesOfNode(): Map<string, string> {
  const env = { ...process.env, LD_TRACE_LOADED_OBJECTS: "1", LD_PRELOAD: LIBRARIES.join(" ") };
  const { stdout } = spawnSync(process.execPath, { env, encoding: "utf8" });
  const listed = stdout.matchAll(/^\t(?:(\S+) => )?(\/.*) \(0x[0-9a-f]+\)$/gm);
  const libraries = new Map(Array.from(listed, ([, name, path]) => [name ?? basename(path!), path!]));
  const absent = [LOADER, LIBRARIES[0]!].find((name) => !libraries.has(name));
  if (absent) throw errors.cannotPack(`${absent} was not found`);
  return libraries;
}

function stage(top: string): Ingredients {
  if ((process.config.variables as { node_shared?: boolean }).node_shared) throw errors.sharedNode();
  const copy = (from: string, to: string, isWanted: (path: string) => boolean = () => true): void =>
    cpSync(realpathSync(from), join(top, to), { recursive: true, dereference: true, filter: isWanted });
  const copyCode = (from: string, to: string): void => {
    const root = realpathSync(from);
    copy(root, to, (path) => {
      const name = join(to, relative(root, path));
      return to === "dist" ? name !== COMMANDS : !NEVER_LOADED.test(name) && !name.endsWith("/node_modules");
    });
  };
  copy(join(PACKAGE_ROOT, "package.json"), "package.json");
  copyCode(join(PACKAGE_ROOT, "dist"), "dist");
  const packages = packagesNeededBy(PACKAGE_ROOT);
  for (const [place, folder] of packages) copyCode(folder, place);

  // Else Node would look for it in the folders above, and any user may make /tmp/node_modules.
  mkdirSync(join(top, ABSENT_PACKAGE), { recursive: true });
  writeFileSync(join(top, ABSENT_PACKAGE, "package.json"), '{ "main": "left-out.js" }\n');

  const libraries = librariesOfNode();
  for (const [name, path] of libraries) copy(path, join(GLIBC.test(name) ? "lib/glibc" : "lib", name));
  const version = libc.func("const char *gnu_get_libc_version()")() as string;
  writeFileSync(join(top, "lib/glibc/minor-version"), `${version.split(".")[1]}\n`);
  copy(process.execPath, "libexec/node.bin");
  copy(BUILT_FILES.standaloneNode, "libexec/node");
  chmodSync(join(top, "libexec/node"), 0o755);
  mkdirSync(join(top, "bin"));
  symlinkSync("../dist/native/tracepin", join(top, "bin/tracepin"));
  return { packages: [...packages.values()], libraries: [...libraries.values()] };
}

/** The same files give the same bytes, so a host that has one user's copy need not be sent another's. */
function pack(top: string, output: number, level: number): void {
  const alike = ["--sort=name", "--mtime=@1000000000", "--owner=0", "--group=0", "--numeric-owner", "--mode=go=u,go-w"];
  const parts = ["bin", "dist", "docs", "lib", "libexec", "licenses", "node_modules", "package.json", "README.md"];
  const words = [`--use-compress-program=gzip -n -${level}`, `--transform=s,^,${TOP}/,S`, ...alike, "-cf", "-"];
  const present = parts.filter((part) => existsSync(join(top, part)));
  const { error, status, stderr } = spawnSync("tar", [...words, ...present], {
    cwd: top,
    stdio: ["ignore", output, "pipe"],
    encoding: "utf8",
  });
  if (status !== 0) throw errors.cannotPack(error ? "it needs `tar` and `gzip`" : stderr.split("\n")[0]!);
}

/** `level` is gzip's. `complete` may add to the folder, or change it. */
export function writeArchive(
  output: number,
  level: number,
  complete?: (top: string, taken: Ingredients) => void,
): void {
  if (IS_STANDALONE) return pack(PACKAGE_ROOT, output, level);
  const top = join(mkdtempSync(join(tmpdir(), "tracepin-")), TOP);
  try {
    const taken = stage(top);
    complete?.(top, taken);
    pack(top, output, level);
  } finally {
    rmSync(dirname(top), { recursive: true, force: true });
  }
}
