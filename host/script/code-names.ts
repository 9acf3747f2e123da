// Names for addresses in the code of the traced processes.

import { demangle } from "../debuginfo/names/demangle.js";
import { parseName } from "../debuginfo/names/source-name.js";
import { Program } from "../debuginfo/program.js";
import { hex, liveAddress, type LiveAddress } from "../model/address.js";
import { TracepinError } from "../model/error.js";
import type { Frame } from "../model/frame.js";
import { bytesOf } from "./strings.js";

export interface CodeName {
  readonly module?: string | undefined;
  readonly function?: string | undefined;
  /** From the start of the function. */
  readonly offset?: bigint;
}

/** A build that is followed runs thousands, and each holds descriptors. */
const MOST_OPEN_PROGRAMS = 16;
/** Code that no file holds, such as a JIT compiler's, must not make every hit read the process's maps. */
const REOPEN_MS = 200;

function nameIn(program: Program | undefined, address: LiveAddress): CodeName | undefined {
  const module = program?.moduleAt(address);
  const symbol = module?.symbols().containing(Number(address - module.bias));
  if (!module || !symbol) return module && { module: module.name };
  const name = parseName(demangle(symbol.name)).qualified;
  return { module: module.name, function: name, offset: address - module.live(symbol.start) };
}

export class CodeNames {
  /** By space. */
  readonly #programs = new Map<number, { program: Program | undefined; openedAt: number }>();
  /** By pid: those that were opened at the start, until a frame tells their space. */
  readonly #firstPrograms = new Map<number, Program | undefined>();

  /** The files of `pids` are opened now, while those are still there. */
  constructor(
    pids: readonly number[],
    private readonly debugDirectories: readonly string[] | undefined,
  ) {
    for (const pid of pids) this.#firstPrograms.set(pid, this.#open(pid));
  }

  /** `frame` says which process it is in. */
  at(frame: Frame | undefined, word: bigint): CodeName {
    if (!frame) return {};
    const address = liveAddress(word);
    const name = nameIn(this.#programOf(frame, address), address);
    if (name?.function !== undefined) return name;
    const module = name?.module ?? (address === frame.probe.address ? frame.probe.module : undefined);
    return { module, function: frame.positionsAt(address).at(-1)?.function };
  }

  close(): void {
    for (const program of this.#firstPrograms.values()) program?.close();
    for (const { program } of this.#programs.values()) program?.close();
  }

  /** A process that has exec'd since has other code at the same addresses. */
  #programOf({ pid, probe }: Frame, wanted: LiveAddress): Program | undefined {
    const known = this.#programs.get(probe.space);
    if (known && (known.program?.moduleAt(wanted) || performance.now() - known.openedAt < REOPEN_MS))
      return known.program;
    const opened = this.#firstPrograms.get(pid) ?? this.#open(pid);
    const openedAt = this.#firstPrograms.delete(pid) ? -Infinity : performance.now();
    const fits = opened?.moduleAt(probe.address)?.name === probe.module;
    const [program, other] = fits ? [opened, known?.program] : [known?.program, opened];
    other?.close();
    this.#programs.set(probe.space, { program, openedAt });
    for (const [space, oldest] of [...this.#programs].slice(0, -MOST_OPEN_PROGRAMS)) {
      if (space === probe.space) continue;
      oldest.program?.close();
      this.#programs.delete(space);
    }
    return program;
  }

  #open(pid: number): Program | undefined {
    try {
      return Program.ofProcess(pid, { debugDirectories: this.debugDirectories });
    } catch (error) {
      if (error instanceof TracepinError) return undefined;
      throw error;
    }
  }
}

/** ``libc.so.6`malloc+0x1f``, with as much of it as is known. */
export function codeText({ module, function: name, offset }: CodeName, address: bigint): string {
  const place = name === undefined ? hex(address) : `${name}${offset ? `+${hex(offset)}` : ""}`;
  return bytesOf(module === undefined ? place : `${module}\`${place}`);
}
