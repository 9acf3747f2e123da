// The static data members that can be named through an object: its class's, and those of its bases.

import type { StructType } from "../../model/type.js";
import { absent, type Scope } from "../../model/value.js";
import type { NamedMember } from "./layout.js";
import { VOID } from "./types.js";

export type GlobalScope = Pick<Scope, "global">;

const NOT_KNOWN = { type: VOID, place: absent("not collected") };

/** Each is looked for only when its value is asked for. A base that is inherited twice has its static members once. */
export function staticMembersOf(type: StructType, scope: GlobalScope): NamedMember[] {
  const found = new Map<string, NamedMember>();
  const visit = ({ statics, members }: StructType, distance: number): void => {
    const { owner = "", names = [] } = statics ?? {};
    for (const name of names) {
      const qualified = `::${owner}::${name}`;
      if (found.has(qualified)) continue;
      found.set(qualified, {
        name,
        owner,
        distance,
        get value() {
          return scope.global(qualified) ?? scope.global(qualified.slice("::".length)) ?? NOT_KNOWN;
        },
      });
    }
    for (const { base, type: inner } of members) if (base && inner.kind === "struct") visit(inner, distance + 1);
  };
  visit(type, 0);
  return [...found.values()];
}
