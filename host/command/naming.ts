// Gives a trace that is being read the names that its run lacked, from `--debug-dir` or debuginfod.

import { TracepinError } from "../model/error.js";
import type { SourcePosition } from "../model/location.js";
import { cached } from "../model/memo.js";
import type { ProbeDescription } from "../model/raw-snapshot.js";
import { contentsOf } from "../symbols/elf/debug-directories.js";
import { LateNames } from "../symbols/late-names.js";
import type { Note } from "../trace/notes.js";
import { warn } from "./streams.js";

/** How a pointer to code without a symbol is recorded. */
const NAMELESS_POINTER = /^(.*)\+(0x[0-9a-f]+)$/;
/** The positions of the other kinds are those of what is called. */
const KINDS_IN_PLACE = new Set(["call", "return", "address"]);

export class TraceNaming {
  readonly #names: LateNames;
  /** The build ids of each space's modules, by their names. */
  readonly #builds = new Map<number, Map<string, Set<string>>>();
  #hasFailed = false;

  constructor(private readonly directories: readonly string[]) {
    this.#names = new LateNames(directories);
  }

  /** Takes the notes in their order. A trace is still read where debug files cannot be. */
  readonly revise = (note: Note): Note => {
    try {
      return this.#hasFailed ? note : this.#revised(note);
    } catch (error) {
      if (!(error instanceof TracepinError)) throw error;
      warn(`the trace keeps the names that it has: ${error.message}`);
      this.#hasFailed = true;
      return note;
    }
  };

  /** Once the notes have been read: says so where what `--debug-dir` holds is of another build. */
  warnOfOtherBuilds(): void {
    if (this.#hasFailed || this.directories.length === 0) return;
    const listing = contentsOf(this.directories);
    const modules = [...this.#builds.values()].flatMap((builds) =>
      [...builds].flatMap(([name, ids]) => Array.from(ids, (id) => [id, name] as const)),
    );
    const unknown = [...new Map(modules)].filter(([id]) => !this.#names.knows(id));
    const isNoneKnown = modules.every(([id]) => !this.#names.knows(id));
    const mistakes = unknown.flatMap(([id, name]) => {
      const [other] = [...listing.named(`${name}.debug`), ...listing.named(name)].filter(
        (path) => !listing.withBuildId(id).includes(path) && !listing.given.includes(path),
      );
      return other ? `${other} is from another build of ${name}: the trace needs build id ${id}` : [];
    });
    mistakes.forEach(warn);
    const [id, name] = unknown[0] ?? [];
    if (mistakes.length === 0 && isNoneKnown && name !== undefined)
      warn(`nothing in ${this.directories.join(", ")} is of the traced build: ${name} has build id ${id}`);
  }

  close(): void {
    this.#names.close();
  }

  #revised(note: Note): Note {
    switch (note.note) {
      case "probes":
        return { ...note, probes: note.probes.map((probe) => this.#probe(probe)) };
      case "positions":
      case "renamed": {
        const named = Array.from(
          note.positions,
          ([address, it]) => [address, this.#positions(note.space, it)] as const,
        );
        return { ...note, positions: new Map(named) };
      }
      case "symbols": {
        const named = Array.from(note.symbols, ([address, it]) => [address, this.#symbol(note.space, it)] as const);
        return { ...note, symbols: new Map(named) };
      }
      default:
        return note;
    }
  }

  #meet(space: number, module: string, buildId: string): void {
    const builds = cached(this.#builds, space, () => new Map<string, Set<string>>());
    cached(builds, module, () => new Set<string>()).add(buildId);
  }

  #probe(probe: ProbeDescription): ProbeDescription {
    const { space, module, image, position, kind, address } = probe;
    if (image?.buildId === undefined || position.line !== undefined) return probe;
    this.#meet(space, module, image.buildId);
    if (!KINDS_IN_PLACE.has(kind)) return probe;
    const found = this.#names.positionsAt({ buildId: image.buildId, address: Number(address - image.bias) });
    if (position.function === undefined) return found[0] ? { ...probe, position: found[0] } : probe;
    // The user may have named the function by an alias, and its entry and its returns must keep one name.
    return found.length > 0 ? { ...probe, position: { ...found.at(-1), function: position.function } } : probe;
  }

  #positions(space: number, recorded: readonly SourcePosition[]): readonly SourcePosition[] {
    const { module, origin } = recorded[0] ?? {};
    if (module !== undefined && origin) this.#meet(space, module, origin.buildId);
    return this.#names.named(recorded);
  }

  #symbol(space: number, recorded: string): string {
    const [, module = "", address] = NAMELESS_POINTER.exec(recorded) ?? [];
    const [buildId, other] = this.#builds.get(space)?.get(module) ?? [];
    if (buildId === undefined || other !== undefined) return recorded;
    return this.#names.pointerSymbolAt({ buildId, address: Number(address) }, module);
  }
}
