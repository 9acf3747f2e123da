// `%return` of an inlined call: a site wherever its code has ended, which is a hit only if its entry was seen.

import { fileAddress } from "../../model/address.js";
import { groupBy } from "../../model/memo.js";
import { plus, type Term } from "../../model/term.js";
import { absent, type Scope, type Value } from "../../model/value.js";
import { AT } from "../../symbols/dwarf/constants.js";
import type { FunctionCopy } from "../../symbols/dwarf/functions.js";
import type { Program } from "../../symbols/program.js";
import { positionsIn } from "../../symbols/resolve/addresses.js";
import { DOUBT } from "../../symbols/resolve/doubts.js";
import { copyOf, type Site } from "../../symbols/site.js";
import { FRAME_AT_EDGE } from "../../x86/index.js";
import { LONG } from "../expression/types.js";
import { WHY } from "./errors.js";
import { bareScope } from "./event-scope.js";
import { type InlinedEntry, type InlinedExit, inlinedExits } from "./inlined-exits.js";

/** Each takes a search of its caller's flow, and a wide glob has tens of thousands. */
export const MOST_INLINED_CALLS = 300;

/** Keys of inlined calls lie this far apart, between their frame's address and that of any function that they call. */
const KEY_STEP = 2;
const DEEPEST_KEY = 7;

/** With these, an entry may stand for more or less than one call. */
const MISCOUNTS: readonly string[] = [DOUBT.unrolled, DOUBT.loopHead];

const unknown = (why: string): Value => ({ type: LONG, place: absent(why) });
export const depthOf = ({ caller }: FunctionCopy): number => (caller ? 1 + depthOf(caller) : 0);

/** Go's rsp is the same throughout a function's body. */
function callKeyOf(entry: Site, frameAddress: () => Term): Term {
  if (entry.module.isGoAt(entry.address)) return FRAME_AT_EDGE;
  return plus(frameAddress(), -KEY_STEP * Math.min(depthOf(copyOf(entry)!), DEEPEST_KEY));
}

/** Gives each inlined entry the key by which it is paired with its return, unless they are too many to have returns. */
export function withCallKeys(sites: readonly Site[]): Site[] {
  const isInlined = ({ kind }: Site): boolean => kind === "inlined";
  if (sites.filter(isInlined).length > MOST_INLINED_CALLS) return [...sites];
  return sites.map((site) => {
    const frameAddress = isInlined(site) ? site.scope().frameAddress : undefined;
    if (!frameAddress || frameAddress.op === "missing") return site;
    return { ...site, callKey: callKeyOf(site, () => frameAddress), hasMovingFrame: site.module.isGoAt(site.address) };
  });
}

function returnAt(program: Program, entry: Site, shared: Omit<Scope, "pc">, exit: InlinedExit): Site {
  const { module, position } = entry;
  const { address, after, when, doubt, abandons } = exit;
  const { pc, frameAddress } = bareScope(program, module, address);
  const given = new Map(["retval", "retword"].map((name) => [name, unknown(WHY.inlinedResult)]));
  if (doubt !== undefined) given.set("duration", unknown(doubt));
  return {
    module,
    address: fileAddress(address),
    kind: "return",
    position: positionsIn(module, after).find((it) => it.function === position.function && it.line) ?? position,
    scope: () => ({ ...shared, pc, frameAddress, given }),
    functionEntry: () => entry.functionEntry(),
    defaults: copyOf(entry)!.die.has(AT.type) ? ["$retval", "$duration"] : ["$duration"],
    when,
    entryProbe: entry,
    callKey: callKeyOf(entry, () => frameAddress),
    isShared: true,
    abandons,
  };
}

/** `entries` have their keys. `scopeOf` gives what the returns of one entry share. */
export function inlinedReturns(
  program: Program,
  entries: readonly Site[],
  scopeOf: (entry: Site) => Omit<Scope, "pc">,
): Site[] {
  const starts = entries.map((site): InlinedEntry & { site: Site } => {
    return { site, address: Number(site.address), copy: copyOf(site)! };
  });
  return [...groupBy(starts, ({ copy }) => copy.outermost).values()].flatMap((neighbours) =>
    neighbours.flatMap((start) => {
      const { site, copy } = start;
      const alike = neighbours.filter((it) => it.copy.source === copy.source);
      const miscount = site.doubts?.().find((doubt) => MISCOUNTS.includes(doubt));
      const shared = scopeOf(site);
      return inlinedExits(site.module, start, alike).map((exit) =>
        returnAt(program, site, shared, { ...exit, doubt: exit.doubt ?? miscount }),
      );
    }),
  );
}
