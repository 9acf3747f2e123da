// Finds from a callback's text which parts of a hit it can see, so that the others need not be made.

/** Undefined stands for all. */
export interface UsedMembers {
  readonly ofHit: readonly string[] | undefined;
  readonly ofValues: readonly string[] | undefined;
}

const HEAD = /^(?:async\s*)?(?:function\s*[\w$]*\s*)?(?:\(\s*(?:([\w$]*)|\{([\w\s,:$]*)\})\s*\)|([\w$]+)\s*=>)/;
/** By these a function could come at its argument without naming it. */
const OPAQUE = /\b(arguments|eval)\b|\[native code\]|\\u/;
const MEMBER = String.raw`(?:\.([\w$]+)|\["([^"\\]*)"\])?`;

/** What follows each mention of `path`, which is the source of a pattern. Undefined if any has no member after it. */
function membersAfter(path: string, body: string): string[] | undefined {
  const mentions = body.matchAll(new RegExp(`(?<![\\w$])${path}(?![\\w$])${MEMBER}`, "g"));
  const members = Array.from(mentions, ([, dotted, quoted]) => dotted ?? quoted);
  return members.includes(undefined) ? undefined : [...new Set(members as string[])];
}

const escaped = (name: string): string => name.replaceAll("$", "\\$");

export function membersUsedBy(callback: (...given: never[]) => unknown): UsedMembers {
  const text = Function.prototype.toString.call(callback);
  const head = HEAD.exec(text);
  if (!head || OPAQUE.test(text)) return { ofHit: undefined, ofValues: undefined };
  const [whole, inBrackets, pattern, name = inBrackets] = head;
  const body = text.slice(whole.length);
  if (name) {
    const ofHit = membersAfter(escaped(name), body);
    return { ofHit, ofValues: ofHit && membersAfter(`${escaped(name)}(?:\\.values|\\["values"\\])`, body) };
  }
  const bindings = (pattern ?? "").split(",").map((part) => part.split(":").map((it) => it.trim()));
  const ofValues = bindings.filter(([key]) => key === "values").map((names) => escaped(names.at(-1)!));
  return {
    ofHit: [...new Set(bindings.flatMap(([key]) => key || []))],
    ofValues: ofValues.length === 0 ? [] : membersAfter(`(?:${ofValues.join("|")})`, body),
  };
}
