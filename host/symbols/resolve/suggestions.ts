import { basename } from "node:path";
import { cached } from "../../model/memo.js";
import { MOST_SUGGESTIONS, typingDistance } from "../../model/spelling.js";
import { type NearName, splitFileAdvice } from "../errors.js";
import { withoutTypeArguments } from "../go/names.js";
import { NamePattern } from "../names/patterns.js";
import { isMangled, parseName, withoutTemplateArguments } from "../names/source-name.js";
import type { ObjectFile } from "../object-file.js";
import type { Image } from "../process/image.js";
import { sourceNameOf } from "./addresses.js";
import { findStarts } from "./function-search.js";

/** Rust puts an underscore before some names, which shifts their last letter out. */
const SLIPS_OF_MANGLING = 2;

/** A third of the letters. */
const slipsAllowedIn = (wanted: string): number => Math.max(1, Math.floor(wanted.length / 3));

/**
 * False for a mangled symbol whose function's name is surely far from `wanted`, which saves demangling nearly all. A name
 * follows its length, and digits that end an earlier name may come before that. Operators have codes in place of names.
 */
function mayBeNear(wanted: string): (symbol: string) => boolean {
  if (wanted.startsWith("op")) return () => true;
  const [bare, allowed] = [wanted.replace("~", ""), slipsAllowedIn(wanted)];
  const verdicts = new Map<string, boolean>();
  const lengths = Array.from({ length: 2 * allowed + 1 }, (_, index) => bare.length - allowed + index);
  const prefixed = new RegExp(
    lengths
      .filter((it) => it > 0)
      .map((it) => `${it}(?=(.{${it}}))`)
      .join("|"),
    "g",
  );
  const isNear = (match: RegExpMatchArray): boolean => {
    const name = match.findLast((it) => it !== undefined)!;
    return cached(verdicts, name, () => typingDistance(bare, name) <= allowed + SLIPS_OF_MANGLING);
  };
  return (symbol) => !isMangled(symbol) || [...symbol.matchAll(prefixed)].some(isNear);
}

/** The closest of `names`, if few enough letters are wrong. */
function nearest(wanted: string, names: Iterable<string>): string[] {
  const allowed = slipsAllowedIn(wanted);
  const scored = [...new Set(names)]
    .filter((it) => Math.abs(it.length - wanted.length) <= allowed)
    .map((name) => ({ name, cost: typingDistance(wanted, name) }));
  const best = scored.reduce((least, it) => Math.min(least, it.cost), allowed);
  return scored
    .filter((it) => it.cost === best)
    .slice(0, MOST_SUGGESTIONS)
    .map((it) => it.name);
}

function nearGoFunctions(modules: readonly ObjectFile[], wanted: string): NearName[] {
  const all = modules.flatMap((it) => it.goFunctions().all).filter((it) => !it.isGenerated);
  const spelled = (name: string): string => {
    const plain = withoutTypeArguments(name);
    return plain.slice(plain.lastIndexOf(wanted.includes(".") ? "/" : ".") + 1);
  };
  const byName = new Map(all.map((it) => [spelled(it.name), it]));
  return nearest(spelled(wanted), byName.keys())
    .flatMap((it) => byName.get(it) ?? [])
    .map(({ name, file, line }) => ({ name: withoutTypeArguments(name), file, line }));
}

/** Inlined functions have no symbol, so the first module's debug information is searched too. */
export function nearFunctions(image: Image, modules: readonly ObjectFile[], pattern: NamePattern): NearName[] {
  const inGo = nearGoFunctions(modules, pattern.text);
  if (inGo.length > 0 || pattern.base === undefined) return inGo;
  const isCandidate = mayBeNear(pattern.base);
  const symbols = modules
    .flatMap((module) => module.symbolNames().filter(isCandidate))
    .map((it) => parseName(sourceNameOf(it)).path.at(-1));
  const described = modules[0]?.debugInfo()?.functionNames() ?? [];
  const names = [...described, ...symbols].map((it) => withoutTemplateArguments(it ?? ""));
  return nearest(pattern.base, names).flatMap((name) => {
    const [start] = modules.flatMap((it) => findStarts(image, it, new NamePattern(name)));
    const { file, line, function: described } = start?.copy?.source.position ?? {};
    return start ? [{ name: start.alias ?? described ?? name, file, line }] : [];
  });
}

export function nearFiles(modules: readonly ObjectFile[], file: string): string[] {
  const units = modules[0]?.debugInfo()?.unitsWithCode() ?? [];
  const files = [...new Set(units.flatMap((unit) => unit.lines()?.files.flatMap((it) => it?.file ?? []) ?? []))];
  const known = files.map((it) => basename(it));
  const names = nearest(basename(file), known);
  return files.filter((it) => names.includes(basename(it)) && it !== file).slice(0, MOST_SUGGESTIONS);
}

/** For a name that was not found: what the first of the modules searched is lacking. */
export function adviceFor([first]: readonly ObjectFile[]): readonly string[] {
  if (!first) return [];
  const debugInfo = first.debugInfo();
  if (!debugInfo) return first.debugInfoAdvice();
  const splitFile = debugInfo.unitsWithCode().find((it) => it.splitFile !== undefined)?.splitFile;
  return splitFile === undefined ? [] : splitFileAdvice(first.name, splitFile);
}
