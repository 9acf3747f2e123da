import { type FSWatcher, watch } from "node:fs";
import { basename, dirname } from "node:path";
import { groupBy } from "../../model/memo.js";
import { unlessFailed } from "../../system/errno.js";

/** An editor may take several steps to save. */
const SETTLING_MS = 50;

/** Tells when files have been saved. It watches their directories, since editors replace a file by renaming another. */
export class SaveWatcher {
  readonly #watchers = new Map<string, FSWatcher | undefined>();
  readonly #files = new Set<string>();
  #savedAt: number | undefined;

  add(files: readonly string[]): void {
    for (const file of files) this.#files.add(file);
    for (const directory of groupBy(files, dirname).keys()) {
      if (this.#watchers.get(directory)) continue;
      const onEvent = (_: string, name: string | null): void => {
        const isOurs = [...this.#files].some((file) => dirname(file) === directory && basename(file) === name);
        if (isOurs) this.#savedAt = performance.now();
      };
      const watcher = unlessFailed(() => watch(directory, { persistent: false }, onEvent));
      this.#watchers.set(
        directory,
        watcher?.on("error", () => undefined),
      );
    }
  }

  /** True once for each save. */
  takeSave(): boolean {
    if (this.#savedAt === undefined || performance.now() - this.#savedAt < SETTLING_MS) return false;
    this.#savedAt = undefined;
    return true;
  }

  close(): void {
    for (const watcher of this.#watchers.values()) watcher?.close();
  }
}
