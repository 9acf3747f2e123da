// The code for a stored plan, which is kept in the cache too, with the relocations that fit it to another run.
//
// The generator is not trusted to say where it has put addresses. It is run a second time, with every module and every
// other base moved by a distance of its own. The code is kept only if the two results differ in nothing but whole words,
// each by one of those distances.

import { randomInt } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { cached, groupBy } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { type LoadedPlan, loadPlan } from "../../model/relocation.js";
import { type CacheKey, recall, store } from "../../system/cache.js";
import { unlessFailed } from "../../system/errno.js";
import { progress } from "../../system/progress.js";
import { generateCode, type GeneratedCode, type Surroundings } from "../../x86/index.js";
import { type Base, type CodeInputs, type CodeSettings, type Numbering, surroundingsOf } from "./surroundings.js";

/** Moved bases lie this far apart, below `top`, where a number still holds them exactly. */
const MOVED = { top: 1n << 52n, spacing: 1n << 41n, mostScatter: 2 ** 40 };

/** By the name of a base, or the key of a module. */
type Bases = Map<string, bigint>;

interface Answers {
  readonly bases: Bases;
  /** In the order in which they were first asked for. */
  readonly numbers: Map<Numbering, Map<string, number>>;
}

interface StoredModule {
  readonly code: GeneratedCode;
  /** By base: the offsets of the words that hold it. */
  readonly relocations: ReadonlyMap<string, Uint32Array>;
}

interface StoredCode extends Answers {
  readonly modules: readonly StoredModule[];
}

export interface PlanCode {
  /** For each of the plan's modules. */
  readonly modules: readonly GeneratedCode[];
  /** The step that stores it, if it is new and may be stored. The step needs no process. */
  readonly store?: () => void;
}

export function generateFor(plan: LoadedPlan, firstProbe: number, surroundings: Surroundings): GeneratedCode[] {
  return plan.modules.map((planned) => {
    progress(`generating code for ${plan.loaded.get(planned.module)!.name}`);
    return generateCode(planned, { plan, firstProbe, surroundings });
  });
}

/** A program with a fixed address has no `loadBias` in its terms, and cannot be moved. */
const biasesOf = ({ loaded }: LoadedPlan): Bases =>
  new Map([...loaded].flatMap(([key, { bias }]) => (bias === 0n ? [] : [[key, bias]])));

/** Each with its order against the modules that cannot be moved, which `moved` does not try otherwise. */
function movableIn({ loaded }: LoadedPlan): string[] {
  const { fixed = [], movable = [] } = Object.fromEntries(
    groupBy(loaded.values(), ({ bias }) => (bias === 0n ? "fixed" : "movable")),
  );
  return movable.map(({ key, range }) => `${key} ${fixed.filter((it) => it.range.start < range.start).length}`).sort();
}

/** Gives what is in `answers`, and adds to them what it has to ask of `inputs`. */
const noting = ({ bases, numbers }: Answers, inputs: CodeInputs): CodeInputs => ({
  baseOf: (base) => cached(bases, base, () => inputs.baseOf(base)),
  numberOf(numbering, name) {
    const known = cached(numbers, numbering, () => new Map<string, number>());
    return cached(known, name, () => inputs.numberOf(numbering, name));
  },
});

function unasked(): never {
  throw new RangeError("the code depends on where it is");
}

/**
 * Their order is reversed, so that code which depends on it comes out otherwise. Each distance is odd, so that a word's
 * first byte always changes.
 */
function moved(bases: Bases): Bases {
  const rising = [...bases].sort(([, a], [, b]) => Number(a - b));
  return new Map(
    rising.map(([name, base], rank) => {
      const place = MOVED.top - BigInt(rank) * MOVED.spacing + BigInt(randomInt(MOVED.mostScatter));
      return [name, base + ((place - base) | 1n)];
    }),
  );
}

const bufferOf = ({ buffer, byteOffset, length }: Uint8Array): Buffer => Buffer.from(buffer, byteOffset, length);

/** Undefined where the two differ in any other way. `movedBy` names the base that was moved by each distance. */
function findRelocations(
  { bytes, ...rest }: GeneratedCode,
  { bytes: otherBytes, ...otherRest }: GeneratedCode,
  movedBy: ReadonlyMap<bigint, string>,
): StoredModule["relocations"] | undefined {
  if (bytes.length !== otherBytes.length || !isDeepStrictEqual(rest, otherRest)) return undefined;
  const [one, other] = [bufferOf(bytes), bufferOf(otherBytes)];
  const found = new Map<string, number[]>();
  for (let at = 0; at < one.length; at++) {
    if (one[at] === other[at]) continue;
    if (at + WORD > one.length) return undefined;
    const base = movedBy.get(BigInt.asUintN(64, other.readBigUInt64LE(at) - one.readBigUInt64LE(at)));
    if (base === undefined) return undefined;
    cached(found, base, () => []).push(at);
    at += WORD - 1;
  }
  return new Map(Array.from(found, ([base, offsets]) => [base, Uint32Array.from(offsets)]));
}

function storeIfRelocatable(
  key: CacheKey,
  { original, loaded }: LoadedPlan,
  settings: CodeSettings,
  answers: Answers,
  codes: readonly GeneratedCode[],
): void {
  const bases = moved(answers.bases);
  const movedBy = new Map(
    Array.from(bases, ([name, base]) => [BigInt.asUintN(64, base - answers.bases.get(name)!), name]),
  );
  const elsewhere = Array.from(loaded.values(), (module) => ({ ...module, bias: bases.get(module.key) ?? 0n }));
  const inputs = noting({ ...answers, bases }, { baseOf: unasked, numberOf: unasked });
  const others = unlessFailed(() =>
    generateFor(loadPlan(original, elsewhere), settings.firstProbe, surroundingsOf(settings, inputs)),
  );
  if (!others || movedBy.size < bases.size) return;
  const modules = codes.map((code, index) => ({ code, relocations: findRelocations(code, others[index]!, movedBy) }));
  if (modules.every(({ relocations }) => relocations)) store(key, { ...answers, modules });
}

function recallCode(key: CacheKey, plan: LoadedPlan, inputs: CodeInputs): GeneratedCode[] | undefined {
  const stored = recall<StoredCode>(key);
  if (!stored) return undefined;
  for (const [numbering, numbers] of stored.numbers)
    for (const [name, number] of numbers) if (inputs.numberOf(numbering, name) !== number) return undefined;
  return stored.modules.map(({ code, relocations }) => {
    const words = new DataView(code.bytes.buffer, code.bytes.byteOffset, code.bytes.length);
    for (const [name, offsets] of relocations) {
      const distance = (plan.loaded.get(name)?.bias ?? inputs.baseOf(name as Base)) - stored.bases.get(name)!;
      for (const offset of offsets) words.setBigUint64(offset, words.getBigUint64(offset, true) + distance, true);
    }
    return code;
  });
}

export function codeFor(plan: LoadedPlan, settings: CodeSettings, inputs: CodeInputs): PlanCode {
  const answers: Answers = { bases: biasesOf(plan), numbers: new Map() };
  const described = JSON.stringify(settings, (_, part: unknown) => (part instanceof Set ? [...part] : part));
  // A later plan's probes have numbers that another run would seldom give them.
  const isKept = plan.storedAs !== undefined && settings.firstProbe === 0;
  const key = isKept ? ["code", plan.storedAs, described, ...movableIn(plan)] : undefined;
  const known = key && recallCode(key, plan, inputs);
  if (known) return { modules: known };
  const modules = generateFor(plan, settings.firstProbe, surroundingsOf(settings, noting(answers, inputs)));
  return { modules, store: key && (() => storeIfRelocatable(key, plan, settings, answers, modules)) };
}
