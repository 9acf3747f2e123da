import { AT } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { Unit } from "../dwarf/unit.js";
import type { ObjectFile } from "../object-file.js";
import { packageOf, packageSpellings } from "./names.js";

/** The linker puts all types into one unit, which bears this package's name. */
const PACKAGE_WITH_TYPES = "runtime";

const escaped = (path: string): string => path.replaceAll(/\.(?=[^/]*$)/g, "%2e");

/**
 * What `counter`, `http.DefaultClient` or `net/http.DefaultClient` means in the function `from`. Where several packages
 * go by that name and have it, none is chosen.
 */
export function findInPackages(
  module: ObjectFile,
  from: string,
  name: string,
  tags: readonly number[],
): Die | undefined {
  const dot = name.lastIndexOf(".");
  const [qualifier, own] = [dot < 0 ? packageOf(from) : name.slice(0, dot), name.slice(dot + 1)];
  const units =
    module
      .debugInfo()
      ?.session.units()
      .filter((it) => it.language() === "go") ?? [];
  const pathOf = (unit: Unit): string => escaped(unit.root.name ?? "");
  const isMeant = (unit: Unit): boolean =>
    packageSpellings(pathOf(unit)).includes(qualifier) || unit.root.string(AT.goPackageName) === qualifier;
  const find = (path: string): Die[] =>
    units
      .filter((it) => pathOf(it) === path || pathOf(it) === PACKAGE_WITH_TYPES)
      .flatMap((unit) => tags.flatMap((tag) => unit.outline().named(tag, `${path}.${own}`)))
      .slice(0, 1);
  const [exact] = find(escaped(qualifier));
  if (exact) return exact;
  const found = [...new Set(units.filter(isMeant).map(pathOf))].flatMap(find);
  return found.length === 1 ? found[0] : undefined;
}
