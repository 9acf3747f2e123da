// Matches the names of types. A `*` stands for any text whose brackets are balanced.

const INLINE_NAMESPACES = /\b(__cxx11|__cxx1998|__debug|__\d+|__ndk1|__Cr|__fs|_V2)::/g;
const KEYWORDS = /^((const|volatile|struct|class|union|enum) )+/;
const [OPENERS, CLOSERS] = ["<([", ">)]"];

/** Without what differs between compilers and versions of a library. */
export const normalName = (name: string): string =>
  name.replace(KEYWORDS, "").replace(INLINE_NAMESPACES, "").replace(/\s+/g, "");

/** Both are normal names. */
export function matches(pattern: string, name: string): boolean {
  const [first = "", ...parts] = pattern.split("*");
  let ends = name.startsWith(first) ? [first.length] : [];
  for (const part of parts) {
    const next = new Set<number>();
    for (const start of ends) {
      for (let at = start, depth = 0; at <= name.length && depth >= 0; at++) {
        if (depth === 0 && name.startsWith(part, at)) next.add(at + part.length);
        // The `>` of Rust's `->` closes nothing.
        if (OPENERS.includes(name[at] ?? " ")) depth++;
        else if (CLOSERS.includes(name[at] ?? " ") && name[at - 1] !== "-") depth--;
      }
    }
    ends = [...next];
  }
  return ends.includes(name.length);
}
