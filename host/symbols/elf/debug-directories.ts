// What the paths of `--debug-dir` hold, whatever the files are called.

import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { groupBy, once, onceEach } from "../../model/memo.js";
import { unlessFailed } from "../../system/errno.js";
import { ifReadable } from "../errors.js";
import { ElfFile } from "./elf-file.js";

/** Someone may name a whole disk. The files nearest to the top are listed first. */
const MOST_ENTRIES = 20_000;
/** Its files are found by their names. */
const BY_BUILD_ID = ".build-id";

const isFile = (path: string): boolean => unlessFailed(() => statSync(path).isFile()) ?? false;

function filesUnder(top: string): string[] {
  const [directories, files] = [[top], [] as string[]];
  for (const directory of directories) {
    if (directories.length + files.length > MOST_ENTRIES) break;
    for (const entry of unlessFailed(() => readdirSync(directory, { withFileTypes: true })) ?? []) {
      const path = join(directory, entry.name);
      if (entry.isDirectory() && entry.name !== BY_BUILD_ID) directories.push(path);
      else if (entry.isFile() || (entry.isSymbolicLink() && isFile(path))) files.push(path);
    }
  }
  return files;
}

function buildIdOf(path: string): string | undefined {
  const file = ifReadable(() => ElfFile.open(path));
  const id = file && ifReadable(file.buildId);
  file?.close();
  return id;
}

class DebugDirectories {
  /** Those of the paths that are files themselves. */
  readonly given: readonly string[];

  constructor(private readonly paths: readonly string[]) {
    this.given = paths.filter(isFile);
  }

  readonly files = once(() => this.paths.flatMap(filesUnder));
  readonly #byName = once(() => groupBy(this.files(), (path) => basename(path)));
  readonly #byBuildId = once(() => groupBy(this.files(), buildIdOf));

  named(name: string): readonly string[] {
    return this.#byName().get(name) ?? [];
  }

  withBuildId(id: string | undefined): readonly string[] {
    return (id === undefined ? undefined : this.#byBuildId().get(id)) ?? [];
  }
}

/** All the modules of a run share one listing. */
export const contentsOf = onceEach((paths: readonly string[]) => new DebugDirectories(paths));
