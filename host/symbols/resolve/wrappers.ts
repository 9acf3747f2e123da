import { AT } from "../dwarf/constants.js";
import type { Start } from "./function-search.js";

/** Their fortified wrappers call a checking variant, which never comes to the function itself. */
const REPLACED_WHEN_FORTIFIED = /printf$|syslog$|longjmp$/;

/** After link-time optimisation, nothing else says that a function is only a wrapper. */
const FORTIFY_HEADER = /\/bits\/(\w+_fortified|[a-z]+2|unistd|stdlib)\.h$/;

/** glibc inlines wrappers that have the name of the function they call: for _FORTIFY_SOURCE, and in its loader. */
function isWrapper({ module, copy }: Start): boolean {
  if (!copy?.caller) return false;
  const { die, definedAt } = copy.source;
  if (!die.flag(AT.external) || die.linkageName?.startsWith("_Z")) return false;
  if (module.soname?.startsWith("ld-linux")) return true;
  const isFortifying = die.flag(AT.artificial) || FORTIFY_HEADER.test(definedAt.file?.path ?? "");
  return isFortifying && !REPLACED_WHEN_FORTIFIED.test(die.name ?? "");
}

/** Where a function has a site of its own, one at its wrapper would count each call twice. */
export function withoutWrappers(starts: readonly Start[]): Start[] {
  const exporters = [...new Set(starts.flatMap((it) => (it.copy?.caller ? [] : it.module)))];
  const isAlone = (start: Start): boolean => exporters.every((it) => it === start.module);
  const isCountedElsewhere = ({ module, copy }: Start): boolean =>
    exporters.some((it) => it !== module && it.exported(copy?.source.die.name ?? "") !== undefined);
  return starts.filter((it) => isAlone(it) || !isWrapper(it) || !isCountedElsewhere(it));
}
