// Names the code addresses in a run's stacks. That is done after the hit, when the process may be gone, so the files stay
// open. Each is kept only once, however many processes load it and wherever they do.

import { fstatSync } from "node:fs";
import type { Module } from "../debuginfo/module.js";
import { positionsIn } from "../debuginfo/resolve/addresses.js";
import { contains, type LiveAddress, type Range } from "../model/address.js";
import type { SourcePosition } from "../model/location.js";
import { cached } from "../model/memo.js";

interface Placement {
  readonly range: Range<LiveAddress>;
  readonly bias: bigint;
  /** Of the same file. It may have been loaded elsewhere. */
  readonly module: Module;
}

/** An open file keeps its inode, but `cp` puts a new library into the old one's. */
function identityOf({ path, file, buildId }: Module): string {
  if (buildId !== undefined) return `${path} ${buildId}`;
  const { dev, ino, mtimeNs } = fstatSync(file.descriptor, { bigint: true });
  return `${path} ${dev} ${ino} ${mtimeNs}`;
}

const overlap = (a: Range<LiveAddress>, b: Range<LiveAddress>): boolean => a.start < b.end && b.start < a.end;

export class CodeNames {
  readonly #byIdentity = new Map<string, Module>();
  readonly #needed = new Set<Module>();
  /** By space, newest first. */
  readonly #placements = new Map<number, Placement[]>();

  /** Gives those that lie where another module has lain. */
  add(space: number, modules: readonly Module[]): Module[] {
    const placements = cached(this.#placements, space, (): Placement[] => []);
    return modules.filter((given) => {
      const { range, bias } = given;
      const module = cached(this.#byIdentity, identityOf(given), () => given);
      const isSame = (it: Placement): boolean => it.module === module && it.bias === bias;
      const latest = placements.find((it) => overlap(it.range, range));
      if (latest && isSame(latest)) return false;
      const earlier = placements.findIndex(isSame);
      if (earlier >= 0) placements.splice(earlier, 1);
      placements.unshift({ range, bias, module });
      this.#needed.add(module);
      return latest !== undefined;
    });
  }

  /** Whether `positionsAt` may ask it. */
  needs(module: Module): boolean {
    return this.#needed.has(module);
  }

  positionsAt(space: number, address: LiveAddress): SourcePosition[] {
    const placement = this.#placements.get(space)?.find(({ range }) => contains(range, address));
    if (!placement) return [];
    const { module, bias } = placement;
    const offset = Number(address - bias);
    const positions = positionsIn(module, offset);
    return positions.length > 0 ? positions : [{ module: module.name, offset }];
  }
}
