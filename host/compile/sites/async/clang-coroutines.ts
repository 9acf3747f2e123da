// clang splits a coroutine in two. The function of its name makes the frame, and runs the body up to its first
// suspension. `NAME.resume` runs the rest. Optimised code has no description of the frame, so the code has to tell.

import { binary } from "../../../model/arithmetic.js";
import { WORD } from "../../../model/record-layout.js";
import { constant, load, ONE, plus, register, type Term, type WordSize, ZERO } from "../../../model/term.js";
import { absent, inMemory, type Place, type Value, type Variable } from "../../../model/value.js";
import { type ClangCoroutine, FRAME_HEADER, RESUMED_FRAME } from "../../../symbols/coroutines.js";
import type { FunctionCopy } from "../../../symbols/dwarf/functions.js";
import { LAST_VIEW } from "../../../symbols/dwarf/line-table.js";
import { calleeNames } from "../../../symbols/module-code.js";
import type { ObjectFile } from "../../../symbols/object-file.js";
import type { Program } from "../../../symbols/program.js";
import { type Site, siteAt } from "../../../symbols/site.js";
import { closure } from "../flow.js";
import { atFinalSuspensions, type Creation, creationsIn, suspensionsIn } from "./coroutine-code.js";
import { analyse } from "./function-values.js";
import type { PollEnd, Polls, PollStart } from "./polls.js";

const DELETE = /^_Z(dlPv|N.*dlEPv)/;
const NOT_IN_FRAME = "the optimiser has left no sign of where the coroutine's frame has it";
const DESTROYED = "the coroutine destroys its promise as it ends";
const LARGEST_INDEX_SIZE = 2;

/** A store into the frame by the function that makes it. */
interface FrameStore {
  readonly address: number;
  readonly offset: number;
  readonly size: number;
  readonly value: Term;
}

class Coroutine {
  readonly #creations: readonly Creation[];

  constructor(
    private readonly program: Program,
    private readonly module: ObjectFile,
    private readonly described: ClangCoroutine,
  ) {
    this.#creations = described.ramp.copies.flatMap((copy) => creationsIn(module, copy, described.start));
  }

  polls(): Polls | undefined {
    const { resumer, start, ramp } = this.described;
    const creations = this.#creations;
    if (creations.length === 0 || !analyse(this.module, resumer)) return undefined;
    const resumption = { site: this.#siteAt(resumer, start, "call"), future: RESUMED_FRAME };
    const ends = this.#endsIn(resumer, start);
    if (this.described.isLazy) {
      const progress = this.#progress();
      const parameters = this.#siteAt(creations[0]!.copy, creations[0]!.address).scope().parameters;
      const inFrame = parameters.map((it, index) => ({ name: it.name, type: it.type, place: this.#placeOf(index) }));
      return progress && { starts: [{ ...resumption, progress, parameters: inFrame }], ends };
    }
    if (ramp.copies.some((copy) => copy.entry && !creations.some((it) => it.copy === copy))) return undefined;
    const starts = creations.map(({ copy, address, frame }): PollStart => {
      const site = this.#siteAt(copy, address);
      return { site, future: frame, progress: ZERO, parameters: site.scope().parameters };
    });
    return {
      starts: [...starts, { ...resumption, progress: ONE, parameters: [] }],
      ends: [...ends, ...creations.flatMap(({ copy, address }) => this.#endsIn(copy, address))],
    };
  }

  #siteAt(copy: FunctionCopy, address: number, kind: Site["kind"] = "inlined"): Site {
    const { program, module, described } = this;
    const point = { address, view: kind === "call" ? 0 : LAST_VIEW };
    const where = { image: program.image, module, point, copy, entry: copy.outermost.entry?.address };
    return siteAt(where, kind, described.ramp.position);
  }

  #endsIn(copy: FunctionCopy, start: number): PollEnd[] {
    const { module, described } = this;
    const { flow } = analyse(module, copy)!;
    const result = (): Value => ({ type: described.promise.type, place: absent(DESTROYED) });
    const after = closure([start], flow.after);
    // With no final suspension, the frame is freed and its first word is never cleared.
    const deletions = [...after].flatMap((address): PollEnd[] => {
      const { target } = flow.instructions.get(address)!;
      const leaves = target !== undefined && !flow.instructions.has(target) && copy.covers(address);
      if (!leaves || !calleeNames(module, { target }).some((name) => DELETE.test(name))) return [];
      return [{ address, suspends: () => ZERO, completes: (frame) => binary("equal", register("rdi"), frame), result }];
    });
    const inlinedDeletions = copy.inlinedCalls.flatMap(({ source, calledAt, entry }): PollEnd[] =>
      entry && source.die.name === "operator delete" && calledAt.line === described.ramp.definedAt.line
        ? [{ address: entry.address, suspends: () => ZERO, completes: () => ONE, result }]
        : [],
    );
    return [
      ...atFinalSuspensions(module, copy, after, described.promise),
      ...deletions,
      ...inlinedDeletions.filter(({ address }) => after.has(address)),
      ...suspensionsIn(module, copy, start),
    ];
  }

  #storesOf({ copy, address, frame }: Creation): FrameStore[] {
    const { values } = analyse(this.module, copy)!;
    const start = values.valueAt(address, frame)!;
    return values.reached.flatMap((at) => {
      const { address: place, size, value } = values.accessAt(at) ?? {};
      const offset = place && value && values.distanceAt(at, place, start);
      return offset !== undefined && offset >= FRAME_HEADER
        ? [{ address: at, offset, size: size!, value: value! }]
        : [];
    });
  }

  /** A resumption begins by switching on the number of the place at which the body waits, unless there is only one. */
  #progress(): Term | undefined {
    const { resumer, start, promise } = this.described;
    const { flow, values } = analyse(this.module, resumer)!;
    const frame = values.valueAt(start, RESUMED_FRAME)!;
    const opening = closure([start], (it) => (flow.after(it).length === 1 && !flow.isCall(it) ? flow.after(it) : []));
    const loads = [...opening].flatMap((address) => {
      const { address: place, size = 0, isStore } = values.accessAt(address) ?? {};
      const offset = place && !isStore && size <= LARGEST_INDEX_SIZE && values.distanceAt(address, place, frame);
      return offset && offset >= promise.offset + promise.type.size ? [{ offset, size }] : [];
    });
    if (loads.length === 0 || flow.after([...opening].at(-1)!).length < 2) return ZERO;
    // A parameter may be a constant in an inlined copy.
    const creation = this.#creations.find(({ copy }) => !copy.caller) ?? this.#creations[0]!;
    const made = analyse(this.module, creation.copy)!.values;
    for (const store of this.#storesOf(creation)) {
      const word = made.valueAt(store.address, store.value);
      const index = loads.findLast(({ offset }) => offset >= store.offset && offset < store.offset + store.size);
      if (!index || !word || word.base !== undefined || index.offset - store.offset >= WORD) continue;
      const first = BigInt.asUintN(8 * index.size, BigInt(word.offset) >> BigInt(8 * (index.offset - store.offset)));
      return binary("subtract", load(plus(RESUMED_FRAME, index.offset), index.size as WordSize), constant(first));
    }
    return undefined;
  }

  /** Where a parameter is at the first resumption. */
  #placeOf(index: number): Place {
    const stored = this.#creations.flatMap((creation) =>
      [creation.copy.entry!.address, creation.address].map((at) => this.#storedPlaceOf(creation, at, index)),
    );
    const found = [this.#describedPlaceOf(index), ...stored].filter((it) => it !== undefined);
    const isWhole = (place: Place): boolean =>
      place.kind === "pieces" ? place.pieces.every((it) => isWhole(it.place)) : place.kind !== "missing";
    return found.find(isWhole) ?? found.find(({ kind }) => kind === "pieces") ?? absent(NOT_IN_FRAME);
  }

  #parameterAt(copy: FunctionCopy, address: number, index: number): Variable | undefined {
    return this.#siteAt(copy, address).scope().parameters[index];
  }

  #describedPlaceOf(index: number): Place | undefined {
    const { resumer, start } = this.described;
    const { flow, values } = analyse(this.module, resumer)!;
    const address = values.reached.find((it) => flow.isCall(it) || flow.after(it).length !== 1) ?? start;
    const place = this.#parameterAt(resumer, address, index)?.place;
    const frame = values.valueAt(start, RESUMED_FRAME)!;
    const offset = place?.kind === "memory" ? values.distanceAt(address, place.address, frame) : undefined;
    return offset !== undefined && offset >= FRAME_HEADER ? inMemory(plus(RESUMED_FRAME, offset)) : undefined;
  }

  /** From the stores of the registers that hold it at `address`. A copy that the promise has may change before the body runs. */
  #storedPlaceOf(creation: Creation, address: number, index: number): Place | undefined {
    const { copy } = creation;
    const { promise } = this.described;
    const { values } = analyse(this.module, copy)!;
    const stores = this.#storesOf(creation).filter(({ offset }) => offset >= promise.offset + promise.type.size);
    const stored = (place: Place, size: number): Place => {
      if (place.kind === "pieces")
        return { ...place, pieces: place.pieces.map((it) => ({ ...it, place: stored(it.place, it.size) })) };
      const word = place.kind === "word" ? values.valueAt(address, place.term) : undefined;
      const store =
        word?.base === undefined
          ? undefined
          : stores.find((it) => it.size >= size && values.distanceAt(it.address, it.value, word) === 0);
      return store ? inMemory(plus(RESUMED_FRAME, store.offset)) : absent(NOT_IN_FRAME);
    };
    const parameter = this.#parameterAt(copy, address, index);
    return parameter && stored(parameter.place, parameter.type.size);
  }
}

/** Undefined where a call's start could be missed. */
export function clangPolls(program: Program, module: ObjectFile, described: ClangCoroutine): Polls | undefined {
  return new Coroutine(program, module, described).polls();
}
