// Finds the names of the functions and variables that preprocessed C declares. A compiler describes only those that
// are used, and leaves out the names of a prototype's parameters.

export interface Declaration {
  readonly name: string;
  /** Differs from `name` where `asm` renames it. */
  readonly symbol: string;
  /** Empty for a variable. A parameter without a name is undefined. */
  readonly parameters: readonly (string | undefined)[];
}

/** A word, a mark, or all that lies within a pair of brackets. */
type Item = string | { readonly bracket: string; readonly items: readonly Item[] };

const TOKEN = /^#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(?:[\w$\u0080-\uffff]|\\[uU])+|\S/gm;
const IDENTIFIER = /^[A-Za-z_$\\\u0080-\uffff]/;
const TYPE_WORD =
  /^(void|char|short|int|long|float|double|_*(un)?signed_*|_Bool|_Complex|__complex__|__int128|_(Float|Decimal)\d+x?|__float\d+|__bf16)$/;
const OTHER_KEYWORD =
  /^(extern|static|register|auto|__thread|_Thread_local|thread_local|_Noreturn|_Atomic|__extension__|_Nullable|_Nonnull|_Null_unspecified|(__)?(const|volatile|restrict|inline)(__)?)$/;
const TAG_WORD = /^(struct|union|enum)$/;
const TYPE_OPERATOR = /^((__)?typeof(_unqual)?(__)?|_Atomic|_BitInt)$/;
const ASM = /^(__)?asm(__)?$/;
const ANNOTATION = /^(__attribute(__)?|_Alignas|alignas|_Static_assert|static_assert|(__)?asm(__)?)$/;

const isWord = (item: Item | undefined, pattern: RegExp): item is string =>
  typeof item === "string" && pattern.test(item);
const inside = (item: Item | undefined, bracket: string): readonly Item[] | undefined =>
  typeof item === "object" && item.bracket === bracket ? item.items : undefined;

function itemsOf(text: string): Item[] {
  const open: Item[][] = [[]];
  for (const [token] of text.matchAll(TOKEN)) {
    if (token.startsWith("#")) continue;
    if ("([{".includes(token)) {
      const items: Item[] = [];
      open.at(-1)!.push({ bracket: token, items });
      open.push(items);
    } else if (!")]}".includes(token)) open.at(-1)!.push(token);
    else if (open.length > 1) open.pop();
  }
  return open[0]!;
}

function splitAfter(items: readonly Item[], isLast: (item: Item, index: number) => boolean): Item[][] {
  const parts: Item[][] = [[]];
  items.forEach((item, index) => (isLast(item, index) ? parts.push([]) : parts.at(-1)!.push(item)));
  return parts;
}

const withoutAnnotations = (items: readonly Item[]): Item[] =>
  items.filter((it, index) => !isWord(it, ANNOTATION) && !(inside(it, "(") && isWord(items[index - 1], ANNOTATION)));

/** The name that a declarator declares, and what follows that name. `hasType`: the type has come before `given`. */
function declared(given: readonly Item[], hasType: boolean): { name: string; next: Item | undefined } | undefined {
  const items = withoutAnnotations(given);
  for (let index = 0; index < items.length; index++) {
    const [item, next] = [items[index], items[index + 1]];
    const group = inside(item, "(");
    if (group) {
      // Parentheses hold either more of the declarator, or the parameters of something without a name.
      const isGrouping = group[0] === "*" || inside(group[0], "(") || (group.length === 1 && inside(next, "("));
      const inner = isGrouping ? declared(group, true) : undefined;
      return inner && { name: inner.name, next: inner.next ?? (group.length === 1 ? next : undefined) };
    }
    if (item === "=") return undefined;
    if (isWord(item, TAG_WORD) || (isWord(item, TYPE_OPERATOR) && inside(next, "(")))
      [hasType, index] = [true, index + 1];
    else if (!isWord(item, IDENTIFIER) || OTHER_KEYWORD.test(item)) continue;
    else if (hasType && !TYPE_WORD.test(item)) return { name: item, next };
    else hasType = true;
  }
  return undefined;
}

const atCommas = (items: readonly Item[]): Item[][] => splitAfter(items, (it) => it === ",");

function declarationOf(items: readonly Item[], hasType: boolean): Declaration[] {
  const found = declared(items, hasType);
  if (!found) return [];
  const label = items.flatMap((it, index) => (isWord(items[index - 1], ASM) && inside(it, "(")) || []);
  const symbol = label.map((it) => (typeof it === "string" ? it.slice(1, -1) : "")).join("") || found.name;
  const list = inside(found.next, "(");
  return [{ name: found.name, symbol, parameters: list ? atCommas(list).map((it) => declared(it, false)?.name) : [] }];
}

/** Leaves out types, what is `static`, and functions that are defined there. */
export function declarationsIn(preprocessed: string): Declaration[] {
  const items = withoutBodies(itemsOf(preprocessed));
  return splitAfter(items, (it) => it === ";")
    .filter((it) => !it.includes("typedef") && !it.includes("static"))
    .flatMap((it) => atCommas(it).flatMap((declarator, index) => declarationOf(declarator, index > 0)));
}

/** Drops each definition of a function, which ends with no semicolon. */
function withoutBodies(items: readonly Item[]): Item[] {
  const kept: Item[] = [];
  items.forEach((item, index) => {
    const isBody = inside(item, "{") && inside(items[index - 1], "(") && !isWord(items[index - 2], ANNOTATION);
    if (isBody) kept.length = kept.lastIndexOf(";") + 1;
    else kept.push(item);
  });
  return kept;
}
