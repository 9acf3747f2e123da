// The code of restartable sequences (rseq), which must run at its own address. The kernel restarts a preempted thread
// only if its pc is in the critical section; anywhere else, as in a trampoline, it clears the thread's descriptor, and
// the rest of the sequence runs unprotected.

import iced = require("iced-x86");
import type { CriticalSection } from "../model/code-image.js";
import { cached } from "../model/memo.js";
import { firstIndexWhere } from "../model/search.js";
import { endOf, type Instruction, leaves, summarize, wholeOf, withFirstInstruction } from "./decode.js";
import type { FunctionCode, ModuleCode } from "./module-code.js";

const { Code, OpKind } = iced;

/** The kernel kills a thread whose abort handler does not follow the registered signature. */
export const SIGNATURE_SIZE = 4;
const LONGEST_INSTRUCTION = 15;

interface Extent {
  readonly start: number;
  readonly end: number;
}

const holds = ({ start, end }: Extent, address: number): boolean => start <= address && address < end;

export class RestartableCode {
  readonly #module: ModuleCode;
  readonly #sections: readonly CriticalSection[];
  /** The critical sections and the signatures: sorted, and without overlaps. */
  readonly #extents: Extent[] = [];
  /** By a function's start. */
  readonly #approaches = new Map<number, ReadonlySet<number>>();

  constructor(module: ModuleCode) {
    this.#module = module;
    const { sections, undescribed } = module.image.sequences;
    this.#sections = [...sections, ...undescribed.flatMap((abort) => this.#sectionsAround(abort))];
    const signatures = this.#sections.map(({ abort }) => ({ start: abort - SIGNATURE_SIZE, end: abort }));
    for (const { start, end } of [...this.#sections, ...signatures].sort((a, b) => a.start - b.start)) {
      const last = (this.#extents.at(-1)?.end ?? 0) > start ? this.#extents.pop() : undefined;
      this.#extents.push({ start: last?.start ?? start, end: Math.max(end, last?.end ?? 0) });
    }
  }

  /** Whether the instruction may be neither displaced nor overwritten. */
  includes(address: number, length: number): boolean {
    if (this.#sections.length === 0) return false;
    const next = this.#extents[firstIndexWhere(this.#extents, ({ end }) => end > address)];
    if (next && next.start < address + length) return true;
    const range = this.#module.rangeAt(address);
    if (!range) return false;
    const start = Number(range.start);
    return cached(this.#approaches, start, () => this.#approachesIn({ start, end: Number(range.end) })).has(address);
  }

  /** In order. */
  abortHandlersIn(extent: Extent): number[] {
    const handlers = this.#sections.map(({ abort }) => abort).filter((abort) => holds(extent, abort));
    return [...new Set(handlers)].sort((a, b) => a - b);
  }

  /** The abort handlers, and where each goes at once: a handler is often one jump, outside every known function. */
  branchTargetsFrom(extent: Extent): number[] {
    return this.abortHandlersIn(extent).flatMap((abort) => [abort, this.#destinationOf(abort)]);
  }

  #destinationOf(abort: number): number {
    const bytes = this.#module.bytes(abort, abort + LONGEST_INSTRUCTION);
    return withFirstInstruction(bytes, abort, (first) => summarize(first, abort).target) ?? abort;
  }

  /** With no descriptor to say where the section is, it is all of the function that the handler is in, or goes to. */
  #sectionsAround(abort: number): CriticalSection[] {
    if (!this.#module.mayBeReachedFromAfar(abort)) return [];
    return [abort, this.#destinationOf(abort)].flatMap((address) => {
      const range = this.#module.rangeAt(address);
      return range ? { descriptor: NaN, start: Number(range.start), end: Number(range.end), abort } : [];
    });
  }

  /** The addresses of a function's instructions from each store of a descriptor's address up to its critical section. */
  #approachesIn(extent: Extent): Set<number> {
    const sections = this.#sections.filter(({ start, abort }) => holds(extent, start) || holds(extent, abort));
    if (sections.length === 0) return new Set();
    const code = this.#module.functionAt(extent.start)!;
    const byAddress = new Map(code.instructions.map((instruction) => [instruction.address, instruction]));
    return new Set(sections.flatMap((section) => pathsInto(section, this.#storesOf(section, code), byAddress)));
  }

  #storesOf({ descriptor, start }: CriticalSection, { instructions }: FunctionCode): Instruction[] {
    const stores = instructions.flatMap((load, index) => {
      if (load.constant !== descriptor) return [];
      const register = this.#look(load, (it) => it.op0Kind === OpKind.Register && wholeOf(it.op0Register));
      if (register === false) return load;
      const isStore = (it: iced.Instruction): boolean => storesWord(it) && it.op1Register === register;
      return instructions.slice(index).find((it) => this.#look(it, isStore)) ?? [];
    });
    if (stores.length > 0 || !instructions.some(({ address }) => address === start)) return stores;
    // The address came from a caller or from the global offset table. Its store is the last thing before the section.
    const last = instructions.findLast((it) => it.address < start && this.#look(it, storesWord));
    return last ? [last] : [];
  }

  #look<T>(instruction: Instruction, look: (decoded: iced.Instruction) => T): T {
    return withFirstInstruction(this.#module.bytes(instruction.address, endOf(instruction)), instruction.address, look);
  }
}

function storesWord({ code, op0Kind }: iced.Instruction): boolean {
  return op0Kind === OpKind.Memory && (code === Code.Mov_rm64_r64 || code === Code.Mov_rm64_imm32);
}

/** The addresses on every way from one of `stores` into the section. A way that meets a store begins anew there. */
function pathsInto(
  section: CriticalSection,
  stores: readonly Instruction[],
  byAddress: ReadonlyMap<number, Instruction>,
): number[] {
  const reached = new Set(stores.filter(({ address }) => !holds(section, address)));
  const predecessors = new Map<Instruction, Instruction[]>();
  const onPath = new Set<Instruction>();
  for (const instruction of reached) {
    const next = leaves(instruction) ? undefined : endOf(instruction);
    for (const address of [next, instruction.flow === "call" ? undefined : instruction.target]) {
      if (address === undefined) continue;
      const successor = byAddress.get(address);
      if (holds(section, address)) onPath.add(instruction);
      else if (successor && !stores.includes(successor)) {
        cached(predecessors, successor, () => []).push(instruction);
        reached.add(successor);
      }
    }
  }
  for (const instruction of onPath) for (const earlier of predecessors.get(instruction) ?? []) onPath.add(earlier);
  return Array.from(onPath, ({ address }) => address);
}
