// A compiler turns a C++ coroutine into a function that makes its frame, the ramp, and one that resumes it. The frame
// holds the arguments, the promise and the number of the place at which the body waits. gcc calls its resumer the actor.

import { onceEach } from "../model/memo.js";
import { WORD } from "../model/record-layout.js";
import { plus, register } from "../model/term.js";
import { linkedType, type Member, type Type } from "../model/type.js";
import { absent, inMemory, inWord, OPTIMIZED_OUT, type Place, type Variable } from "../model/value.js";
import { instructionsIn } from "../x86/index.js";
import { AT, TAG } from "./dwarf/constants.js";
import type { Die } from "./dwarf/die.js";
import type { FunctionCopy, SourceFunction } from "./dwarf/functions.js";
import { LAST_VIEW } from "./dwarf/line-table.js";
import { isColdPiece, isCoroutineClone, withoutTemplateArguments } from "./names/source-name.js";
import type { ObjectFile } from "./object-file.js";
import type { Image } from "./process/image.js";
import { isActor, resumesCoroutine } from "./resolve/function-search.js";
import { SiteScope } from "./scope/site-scope.js";
import { copyOf, type Site } from "./site.js";

/** The addresses of the functions that resume and destroy it. */
export const FRAME_HEADER = 2 * WORD;
/** At a resumer's first instruction. */
export const RESUMED_FRAME = register("rdi");

/** Both compilers end the name of a coroutine's third function with this. */
export const DESTROYER = ".destroy";

/** `_Coro_resume_index` when the body is first run: before its initial suspension, or after it. */
const FIRST_INDEX = { eager: 0n, lazy: 2n };
/** Both hold the ramp's mangled name. gcc's has it in the name of its parameter's type. */
const RESUMER_NAMES = [/^(_Z[^.]*)\.resume\b/, /^_Z.*E\d+(_Z[^.]*)\.Frame\.actor\b/];

/** By the ramp's mangled name: where its resumers begin. Private coroutines of two files may have one name. */
export const resumersIn = onceEach((module: ObjectFile): ReadonlyMap<string, readonly number[]> => {
  const resumers = new Map<string, number[]>();
  const clones = module.mayHaveSymbol(DESTROYER)
    ? [".resume", ".actor"].flatMap((it) => module.symbols().codeNaming(it))
    : [];
  for (const { name, start } of clones.filter((it) => !isColdPiece(it.name))) {
    const ramp = RESUMER_NAMES.map((it) => it.exec(name)?.[1]).find(Boolean);
    if (ramp) resumers.set(ramp, [...(resumers.get(ramp) ?? []), start]);
  }
  return resumers;
});

type Parts = Omit<Coroutine, "promise">;

/** A ramp stores its resumer's address, and gcc's calls it too. */
function isNamedByRamp(module: ObjectFile, { ramp, resumer, start }: Parts): boolean {
  const names = (copy: FunctionCopy): boolean =>
    copy.inlinedCalls.some(({ source }) => source === resumer.source) ||
    copy.ranges
      .flatMap((range) => instructionsIn(module.file, range))
      .some((it) => (it.target ?? it.constant) === start && copy.innermostAt(it.address) === copy);
  return ramp.copies.some(names);
}

/** gcc gives a lambda or a private function no mangled name, so only the code tells which actor is its own. */
function resumersOf(module: ObjectFile, ramp: SourceFunction): Parts[] {
  const [{ linkageName, unit }, resumers] = [ramp.die, resumersIn(module)];
  if (resumers.size === 0 || unit.language() !== "c++") return [];
  const nameOf = ({ die }: SourceFunction): string => withoutTemplateArguments(die.name ?? "");
  const word = nameOf(ramp).startsWith("operator") ? "" : nameOf(ramp);
  const starts = linkageName
    ? (resumers.get(linkageName) ?? [])
    : [...resumers].flatMap(([mangled, some]) => (mangled.includes(word) ? some : []));
  const all = starts.flatMap((start) => {
    const resumer = module.debugInfo()?.functionAt(start);
    return resumer ? [{ ramp, resumer, start }] : [];
  });
  if (linkageName && all.length === 1) return all;
  const alike = all.filter(({ resumer: { source } }) => source.die.unit === unit && nameOf(source) === nameOf(ramp));
  return linkageName ? alike : alike.filter((it) => isNamedByRamp(module, it));
}

function resumerOf(module: ObjectFile, ramp: SourceFunction): Parts | undefined {
  const [only, other] = resumersOf(module, ramp);
  return other ? undefined : only;
}

export function rampsOf(module: ObjectFile, resumer: FunctionCopy): SourceFunction[] {
  const named = module.debugInfo()?.functionsNamed(withoutTemplateArguments(resumer.source.die.name ?? "")) ?? [];
  return named.filter((it) => resumerOf(module, it)?.resumer === resumer && !resumesCoroutine(module, it));
}

/** Whether this is any of the functions that a coroutine is turned into. It need not be one that can be followed. */
export function isCoroutine(module: ObjectFile, { source }: FunctionCopy): boolean {
  if (resumersIn(module).size === 0) return false;
  return (
    isActor(source.die) ||
    isCoroutineClone(source.die.linkageName ?? "") ||
    resumersIn(module).has(source.die.linkageName ?? "") ||
    resumersOf(module, source).length > 0
  );
}

export interface Coroutine {
  readonly ramp: SourceFunction;
  readonly resumer: FunctionCopy;
  /** The resumer's first instruction. */
  readonly start: number;
  readonly promise: Pick<Member, "type" | "offset">;
}

export interface GccCoroutine extends Coroutine {
  /** `first` is its value at the first resumption. */
  readonly index: Member & { readonly first: bigint };
  /** At the first resumption. */
  readonly parameters: readonly Variable[];
}

export interface ClangCoroutine extends Coroutine {
  /** It is known to suspend before its body. */
  readonly isLazy: boolean;
}

const suspendsAlways = (awaiter: Type | undefined): boolean => /\bsuspend_always$/.test(awaiter?.name ?? "");
const isDestroyer = ({ source }: FunctionCopy): boolean => /\.destroy\b/.test(source.die.linkageName ?? "");

/** Of the coroutine that `call` starts. Undefined where its first resumption or its completion could be missed. */
export function gccCoroutineOf(call: Site): GccCoroutine | undefined {
  const { module } = call;
  const found = resumerOf(module, copyOf(call)!.source);
  const pointer = found && module.types().typeOf(found.resumer.die.childrenTagged(TAG.formalParameter)[0]?.type);
  const frame = pointer?.kind === "pointer" ? linkedType(pointer.target) : undefined;
  if (!found || frame?.kind !== "struct") return undefined;

  const member = (name: RegExp | string): Member | undefined =>
    frame.members.find((it) => (typeof name === "string" ? it.name === name : name.test(it.name)));
  const [index, promise] = [member("_Coro_resume_index"), member("_Coro_promise")];
  const isLazy = suspendsAlways(member(/^Is(_|$)/)?.type);
  const runsBody = ({ caller }: FunctionCopy): boolean =>
    caller !== undefined && !isDestroyer(caller) && !(isLazy && caller.source === found.ramp);
  if (!index || !promise || found.resumer.source.copies.some(runsBody)) return undefined;
  const parameters = call.scope().parameters.map(({ name, type }): Variable => {
    const held = member(name) ?? member(`_Coro_${name}`);
    return {
      name,
      type: held?.type ?? type,
      place: held ? inMemory(plus(RESUMED_FRAME, held.offset)) : absent(OPTIMIZED_OUT),
    };
  });
  const first = isLazy ? FIRST_INDEX.lazy : FIRST_INDEX.eager;
  return { ...found, index: { ...index, first }, parameters, promise };
}

function withoutTypedefs(die: Die | undefined): Die | undefined {
  return die?.tag === TAG.typedef ? withoutTypedefs(die.type) : die;
}

function initialSuspendOf(promise: Die | undefined): Die | undefined {
  const bases = promise?.childrenTagged(TAG.inheritance).map((it) => withoutTypedefs(it.type)) ?? [];
  const own = promise?.childrenTagged(TAG.subprogram).find(({ name }) => name === "initial_suspend");
  return own ?? bases.map(initialSuspendOf).find(Boolean);
}

/** The code before the body has the line of the function's name. */
function hasBodyLines(copy: FunctionCopy): boolean {
  const { line = 0, file } = copy.source.definedAt;
  const isLater = (at: { line: number | undefined; file: unknown }): boolean =>
    at.file === file && (at.line ?? 0) > line;
  const rows = copy.ranges.flatMap((range) => copy.unit.lines()?.statementsIn(range) ?? []);
  return (
    copy.inlinedCalls.some(({ calledAt }) => isLater(calledAt)) ||
    rows.some((row) => isLater(row) && copy.innermostAt(row.address) === copy)
  );
}

/** As `gccCoroutineOf`. */
export function clangCoroutineOf(module: ObjectFile, ramp: SourceFunction): ClangCoroutine | undefined {
  const found = resumerOf(module, ramp);
  const variable = found?.resumer.die.abstract.childrenTagged(TAG.variable).find(({ name }) => name === "__promise");
  if (!found || !variable || found.resumer.source.copies.some(({ caller }) => caller)) return undefined;
  const [types, promise] = [module.types(), withoutTypedefs(variable.type)];
  const declared = initialSuspendOf(promise);
  // Before clang 15, only its definition says what `auto` stands for.
  const defined = module.debugInfo()?.functionsNamed("initial_suspend") ?? [];
  const described = [declared, ...defined.flatMap(({ die }) => (die.declaration === declared ? die : []))];
  const isLazy =
    described.some((it) => suspendsAlways(types.typeOf(it?.type))) ||
    (hasBodyLines(found.resumer) && !found.ramp.copies.some(hasBodyLines));
  const offset = Math.max(FRAME_HEADER, promise?.number(AT.alignment) ?? 0);
  return { ...found, isLazy, promise: { type: types.typeOf(variable.type), offset } };
}

/** Where the address of the frame is, at either end of a coroutine or at a line of gcc's actor. */
export function coroutineFrameAt(image: Image, site: Site): Place | undefined {
  if (site.coroutine) return inWord(site.coroutine);
  const copy = site.kind === "line" ? copyOf(site)?.outermost : undefined;
  if (!copy || !isActor(copy.source.die)) return undefined;
  const point = { address: Number(site.address), view: LAST_VIEW };
  return new SiteScope({ image, module: site.module, point, copy, entry: copy.entry?.address }).parameters[0]?.place;
}
