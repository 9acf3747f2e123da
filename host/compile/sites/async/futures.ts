// The entries of a Rust async fn, from the copies of its poll function.

import { crc32 } from "node:zlib";
import { binary } from "../../../model/arithmetic.js";
import { groupBy } from "../../../model/memo.js";
import { constant, load, plus, type Term, type WordSize } from "../../../model/term.js";
import { absent, type Scope, type Value } from "../../../model/value.js";
import type { Program } from "../../../symbols/program.js";
import { asyncNameOf, FUTURE_STATE, futureAt, type FutureType, futureTypeOf } from "../../../symbols/rust/futures.js";
import { copyOf, type Site } from "../../../symbols/site.js";
import { FRAME_AT_EDGE } from "../../../x86/index.js";
import { DURATION } from "../../expression/builtins.js";
import { computed, slice } from "../../expression/places.js";
import { LONG, VOID } from "../../expression/types.js";
import { eventScope } from "../event-scope.js";
import { inlinedPolls, isRemnant } from "./inlined-futures.js";
import { type AsyncFunction, callOf, endingPoll, entriesOf, entryAt, heldIn } from "./polls.js";

/** An entry whose returns are at its function's exits, with a difference. */
export interface AdjustedEntry extends Site {
  adjustExit(exit: Site, warn: (warning: string) => void): Site;
}

export function giving(site: Site, values: Record<string, Value>): () => Scope {
  return () => {
    const scope = site.scope();
    return { ...scope, given: new Map([...(scope.given ?? []), ...Object.entries(values)]) };
  };
}

/** `T` of a `Poll<T>` that is ready. */
function readyValue(poll: Value | undefined): Value {
  const ready = poll?.type.kind === "variants" ? poll.type.variants.find(({ name }) => name === "Ready") : undefined;
  const [payload] = ready?.type.members ?? [];
  if (!poll || !payload) return { type: LONG, place: absent("the result of this poll is not described") };
  const { type, offset } = payload;
  return { type: type.size === 0 ? VOID : type, place: slice(poll.place, offset, type.size) };
}

function outOfLineEntry(of: AsyncFunction, site: Site, future: Term, type: FutureType): AdjustedEntry {
  const stateOf = (address: Term): Term => load(plus(address, type.state.offset), type.state.size as WordSize);
  const { end, running } = endingPoll(of, FRAME_AT_EDGE);
  return {
    ...entryAt(of, { site, future, progress: stateOf(future), parameters: heldIn(future, type.arguments) }),
    result: () => readyValue(site.result?.()),
    adjustExit: (exit) => ({
      ...exit,
      scope: giving(exit, { running }),
      defaults: [...exit.defaults!, "$running"],
      when: binary("equal", stateOf(end), constant(FUTURE_STATE.returned)),
      ...callOf(of, end),
    }),
  };
}

/** Without an `await`, a poll is a whole call. Its arguments are described as its variables. */
function wholeCall({ name }: AsyncFunction, site: Site, type: FutureType): AdjustedEntry {
  const scope = (): Scope => {
    const own = site.scope();
    const parameters = type.arguments.flatMap((it) => own.locals.findLast(({ name }) => name === it.name) ?? []);
    return eventScope(own, { language: "rust", parameters });
  };
  return {
    ...site,
    position: { ...site.position, function: name },
    scope,
    adjustExit(exit) {
      const running = exit.scope().given?.get("duration") ?? computed(LONG, DURATION);
      return { ...exit, scope: giving(exit, { running }), defaults: [...exit.defaults!, "$running"] };
    },
  };
}

/** `polls` are where the copies of one function begin. `leftOut` counts the copies whose calls are not found. */
export function futureEntries(
  program: Program,
  polls: readonly Site[],
  followsInlined: boolean,
): { entries: Site[]; leftOut: number } {
  const entries: Site[] = [];
  let leftOut = 0;
  for (const instance of groupBy(polls, (it) => `${it.module.key} ${copyOf(it)?.die.linkageName}`).values()) {
    const [{ module }, name] = [instance[0]!, asyncNameOf(instance[0]!)];
    const type = instance.map((it) => copyOf(it) && futureTypeOf(module, copyOf(it)!)).find(Boolean);
    // An inlined poll may begin at the same address as one that it awaits.
    const id = crc32(copyOf(instance[0]!)?.die.linkageName ?? name ?? "");
    const of: AsyncFunction = { name, language: "rust", id, size: type?.size ?? 0 };
    // A caller may poll one future in several places.
    for (const neighbours of groupBy(instance, (it) => copyOf(it)?.outermost).values()) {
      const found = [...groupBy(neighbours, copyOf)].flatMap(([copy, sites]) => {
        const future = type && futureAt(sites[0]!, type);
        const isInlined = copy?.caller !== undefined && followsInlined;
        const inlined = type && isInlined ? inlinedPolls(program, module, copy, type) : undefined;
        if (inlined) return [inlined];
        if (type && future) entries.push(outOfLineEntry(of, sites[0]!, future, type));
        else if (type && isInlined && !type.maySuspend) entries.push(...sites.map((it) => wholeCall(of, it, type)));
        else if (!isInlined || !isRemnant(module, copy)) leftOut++;
        return [];
      });
      for (const sharing of groupBy(found, ({ place }) => place).values()) {
        const [starts, ends] = [sharing.flatMap((it) => it.starts), sharing.flatMap((it) => it.ends)];
        entries.push(...entriesOf(program, of, { starts, ends }));
      }
    }
  }
  return { entries, leftOut };
}
