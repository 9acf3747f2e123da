import { cached, RecentCache } from "../../model/memo.js";
import { AT, TAG } from "../dwarf/constants.js";
import { type Die, LONGEST_CHAIN } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import { covers } from "../span.js";

export interface Declared {
  readonly die: Die;
  /** Undefined for a parameter that the source leaves unnamed. */
  readonly name: string | undefined;
}

export interface Visible {
  readonly parameters: readonly Declared[];
  readonly locals: readonly Declared[];
}

const abstractVariables = new WeakMap<Die, Die[]>();
const declarations = new RecentCache<Die, Visible>(100);

function isHidden(die: Die): boolean {
  return die.tag === TAG.formalParameter && die.flag(AT.artificial) && die.name !== "this";
}

function variablesIn(container: Die): Die[] {
  const found: Die[] = [];
  for (const die of container.children()) {
    if (die.tag === TAG.gnuFormalParameterPack || die.tag === TAG.commonBlock) found.push(...variablesIn(die));
    else if (die.tag === TAG.formalParameter || (die.tag === TAG.variable && !die.isDeclaration)) found.push(die);
  }
  return found;
}

/**
 * A concrete copy may leave out variables that were optimised away, and static ones, and may list the rest in any
 * order. Its abstract origin has them all, as the source does.
 */
function withAbstractOnes(container: Die): Die[] {
  const own = variablesIn(container);
  if (container.abstract === container) return own;
  const written = cached(abstractVariables, container.abstract, () => variablesIn(container.abstract));
  if (own.length === written.length && own.every((it, index) => it.abstract === written[index])) return own;
  const copies = new Map(own.map((it) => [it.abstract, it]));
  // Each copy of a constructor takes only some of the hidden parameters.
  const all = written.filter((it) => copies.has(it) || !isHidden(it));
  const inherited = all.map((it) => copies.get(it) ?? it);
  const extra = own.filter((it) => !inherited.includes(it));
  if (extra.length === 0) return inherited;
  const names = new Set(inherited.map((it) => it.name));
  // An entry that does not say of which it is a copy still replaces the one of its name.
  const replaced = inherited.map(
    (it) => extra.find((other) => other.name !== undefined && other.name === it.name) ?? it,
  );
  return [...replaced, ...extra.filter((it) => it.name === undefined || !names.has(it.name))];
}

/** gfortran keeps the length of the string `s` in `_s` or `.s`. */
function sourceName(die: Die): string | undefined {
  const { name, unit } = die.abstract;
  return unit.language() === "fortran" && /^(\.|_[^_])/.test(name ?? "") ? undefined : name;
}

/** rustc may describe an inlined function's parameter as a variable too. Each copy then locates one of the two. */
function withoutTwins({ parameters, locals }: Visible): Visible {
  const areTwins = (a: Declared, b: Declared): boolean =>
    a.name === b.name && a.die.number(AT.declLine) === b.die.number(AT.declLine);
  const isLocated = ({ die }: Declared): boolean => die.has(AT.location, "own") || die.has(AT.constValue);
  return {
    parameters: parameters.map((it) => locals.find((local) => areTwins(it, local) && isLocated(local)) ?? it),
    locals: locals.filter((local) => !parameters.some((it) => areTwins(it, local))),
  };
}

function declaredIn(container: Die): Visible {
  return cached(declarations, container, () => {
    const all = withAbstractOnes(container).map((die) => ({ die, name: sourceName(die) }));
    const visible = {
      parameters: all.filter((it) => it.die.tag === TAG.formalParameter),
      locals: all.filter((it) => it.die.tag === TAG.variable && it.name !== undefined),
    };
    return container.unit.language() === "rust" ? withoutTwins(visible) : visible;
  });
}

/** The blocks around an address, innermost first. A block that has no addresses is as wide as its parent. */
function blocksAt(container: Die, address: number, depth = 0): Die[] {
  if (depth > LONGEST_CHAIN) return [container];
  const isUnbounded = (block: Die): boolean => !block.has(AT.lowPc, "own") && !block.has(AT.ranges, "own");
  const blocks = container.childrenTagged(TAG.lexicalBlock);
  if (blocks.length === 0) return [container];
  const inner = blocks.flatMap((block) => {
    if (block.ranges().some((it) => covers(it, address))) return blocksAt(block, address, depth + 1);
    return block.ranges().length === 0 && isUnbounded(block) ? blocksAt(block, address, depth + 1).slice(0, -1) : [];
  });
  return [...inner, container];
}

export function visibleVariables(copy: FunctionCopy, address: number): Visible {
  const blocks = blocksAt(copy.die, address).map(declaredIn);
  if (blocks.length === 1) return blocks[0] as Visible;
  // gcc may put an inlined function's own variables into an extra block, so that the function seems to lack them.
  const [parameters, locals] = [[] as Declared[], new Map<Die, Declared>()];
  for (const block of blocks) {
    parameters.unshift(...block.parameters);
    for (const local of block.locals) if (!locals.has(local.die.abstract)) locals.set(local.die.abstract, local);
  }
  return { parameters, locals: [...locals.values()] };
}

/** The variable of that name in any block of a function. */
export function declaredAnywhere(container: Die, name: string, depth = 0): Die | undefined {
  const { parameters, locals } = declaredIn(container);
  let found = [...parameters, ...locals].find((it) => it.name === name)?.die;
  for (const block of depth < LONGEST_CHAIN ? container.childrenTagged(TAG.lexicalBlock) : [])
    found ??= declaredAnywhere(block, name, depth + 1);
  return found;
}

/** What a `using` declaration, or Fortran's `use, only`, makes of a name at an address. */
export function importedAs(copy: FunctionCopy, address: number, name: string): Die | undefined {
  const blocks = blocksAt(copy.die, address).flatMap((it) => [it, it.abstract]);
  const imports = blocks.flatMap((it) => it.childrenTagged(TAG.importedDeclaration));
  return imports.find((it) => (it.name ?? it.reference(AT.import)?.name) === name)?.reference(AT.import);
}
