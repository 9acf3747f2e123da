// What the sites of `throw:` have in common, in every language.

import { select } from "../../../model/arithmetic.js";
import { constant, ONE, type Term, type Text, ZERO } from "../../../model/term.js";
import { absent, inMemory, type Scope, type Value } from "../../../model/value.js";
import type { Site } from "../../../symbols/site.js";
import { computed } from "../../expression/places.js";
import { isZero } from "../../expression/terms.js";
import { arrayOf, BOOL, CHAR, pointerTo } from "../../expression/types.js";
import { eventScope } from "../event-scope.js";

export const TEXT_POINTER = pointerTo(CHAR);

export const unknownText = (why: string): Value => ({ type: TEXT_POINTER, place: absent(why) });

export const countedText = (address: Term, length: Term): Value => ({
  type: { ...arrayOf(CHAR, undefined), counted: true },
  place: inMemory(address),
  length,
});

export const isText = (text: Text, expected: string): Term =>
  isZero({ op: "compareText", left: text, right: { kind: "literal", bytes: Buffer.from(expected) } });

export const anyOf = (tests: readonly Term[]): Term => tests.reduceRight((rest, test) => select(test, ONE, rest), ZERO);

/** `a{b,c}` gives `ab` and `ac`. Braces without a comma are part of a name, as in Go's `struct {}`. */
function alternativesOf(glob: string): string[] {
  const [, before, choices, after] = /^(.*?)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(glob) ?? [];
  return choices?.split(",").flatMap((choice) => alternativesOf(`${before}${choice.trim()}${after}`)) ?? [glob];
}

/** The glob of a `throw:`. */
export class TypePattern {
  constructor(
    readonly glob: string,
    /** What follows a namespace or a package, which the glob may leave off. */
    private readonly separator: string,
  ) {}

  get matchesAll(): boolean {
    return /^\*+$/.test(this.glob);
  }

  /** `respell` puts a glob in the words of the names. */
  test(name: Text, respell = (glob: string): string => glob): Term {
    if (this.matchesAll) return ONE;
    const matches = (glob: string): Term => ({ op: "matchText", text: name, glob: Buffer.from(glob) });
    return anyOf(this.#globs.map(respell).map(matches));
  }

  matches(name: string): boolean {
    const escaped = (glob: string): string => glob.replace(/[^\w*?]/g, "\\$&");
    return this.#globs.some((it) =>
      new RegExp(`^${escaped(it).replace(/\?/g, ".").replace(/\*+/g, ".*")}$`).test(name),
    );
  }

  get #globs(): string[] {
    return alternativesOf(this.glob).flatMap((it) => (it.startsWith("*") ? [it] : [it, `*${this.separator}${it}`]));
  }
}

export interface Thrown {
  readonly type: Value;
  readonly what: Value;
  readonly isRethrown?: boolean;
  /** Further `$names`, which are collected by default. */
  readonly details?: Readonly<Record<string, Value>>;
  /** The hit is one of these, and its type matches. */
  readonly when: Term;
}

/** `at` is in the language's runtime, whose own variables are of no use. */
export function throwSite(at: Site, { type, what, isRethrown = false, details = {}, when }: Thrown): Site {
  const rethrown = computed(BOOL, constant(Number(isRethrown)));
  const given = new Map(Object.entries({ type, what, rethrown, ...details }));
  const scope = (): Scope => {
    const around = at.scope();
    return eventScope(around, { language: around.language === "go" ? "go" : "c++", parameters: [], given });
  };
  return {
    module: at.module,
    address: at.address,
    kind: "throw",
    position: at.position,
    scope,
    functionEntry: () => undefined,
    defaults: ["$type", "$what", ...Object.keys(details).map((name) => `$${name}`), "$stack"],
    when: when.op === "constant" && when.value !== 0n ? undefined : when,
  };
}
