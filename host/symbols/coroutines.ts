// gcc turns a C++ coroutine into a function that only makes its frame, and one that resumes it: the actor. The frame
// holds the arguments, the promise and the number of the place at which the body waits. Clang's has no names when optimised.

import { register } from "../model/term.js";
import { linkedType, type Member } from "../model/type.js";
import { inWord, type Place } from "../model/value.js";
import { endsOfWordStores } from "../x86/index.js";
import { TAG } from "./dwarf/constants.js";
import type { FunctionCopy } from "./dwarf/functions.js";
import { LAST_VIEW } from "./dwarf/line-table.js";
import type { Image } from "./process/image.js";
import { flowGraphOf } from "./resolve/duplicated-code.js";
import { isActor } from "./resolve/function-search.js";
import type { PolledFuture } from "./rust/futures.js";
import { SiteScope } from "./scope/site-scope.js";
import { copyOf, type Site, siteAt } from "./site.js";

/** `_Coro_resume_index` when the body is first run: before its initial suspension, or after it. */
const FIRST_INDEX = { eager: 0n, lazy: 2n };

export interface Coroutine extends PolledFuture {
  readonly promise: Member;
  /** Where it may just have completed, which it shows by clearing the first word of its frame. */
  readonly completions: readonly number[];
}

const isDestroyer = ({ source }: FunctionCopy): boolean => /\.destroy\b/.test(source.die.linkageName ?? "");

/** The actor of the coroutine that `call` starts. Undefined where its first resumption or its completion could be missed. */
export function actorOf(image: Image, call: Site): { site: Site; coroutine: Coroutine } | undefined {
  const { module } = call;
  const ramp = copyOf(call)!.source;
  const [symbol, twin] = module
    .symbols()
    .codeNaming(`${ramp.die.linkageName}.Frame.actor`)
    .filter(({ name }) => !name.endsWith(".cold"));
  const copy = symbol && !twin ? module.debugInfo()?.functionAt(symbol.start) : undefined;
  const pointer = copy && module.types().typeOf(copy.die.childrenTagged(TAG.formalParameter)[0]?.type);
  const frame = pointer?.kind === "pointer" ? linkedType(pointer.target) : undefined;
  const graph = copy && flowGraphOf(module, copy);
  if (!symbol || !graph || frame?.kind !== "struct") return undefined;

  const member = (name: RegExp | string): Member | undefined =>
    frame.members.find((it) => (typeof name === "string" ? it.name === name : name.test(it.name)));
  const [state, promise] = [member("_Coro_resume_index"), member("_Coro_promise")];
  const initialAwaiter = member(/^Is(_|$)/)?.type;
  const isLazy = initialAwaiter?.kind === "struct" && /\bsuspend_always$/.test(initialAwaiter.name ?? "");
  const runsBody = ({ caller }: FunctionCopy): boolean =>
    caller !== undefined && !isDestroyer(caller) && !(isLazy && caller.source === ramp);
  const parameters = call.scope().parameters.map(({ name }) => member(name));
  if (!state || !promise || copy.source.copies.some(runsBody) || !parameters.every((it) => it !== undefined))
    return undefined;

  // The handler of an exception clears the word too, but before the promise has been told.
  const usual = graph.reachedWithoutExceptions();
  const completions = copy.ranges.flatMap((it) => endsOfWordStores(module.file, it)).filter((it) => usual.has(it));
  const where = { image, module, point: { address: symbol.start, view: 0 }, copy, entry: symbol.start };
  return {
    site: siteAt(where, "call", call.position),
    coroutine: {
      address: register("rdi"),
      size: frame.size,
      state: { offset: state.offset, size: state.type.size, first: isLazy ? FIRST_INDEX.lazy : FIRST_INDEX.eager },
      arguments: parameters,
      promise,
      completions,
    },
  };
}

/** Where the address of the frame is, at either end of a coroutine or at a line of its body. */
export function coroutineFrameAt(image: Image, site: Site): Place | undefined {
  if (site.coroutine) return inWord(site.coroutine);
  const copy = site.kind === "line" ? copyOf(site)?.outermost : undefined;
  if (!copy || !isActor(copy.source.die)) return undefined;
  const point = { address: Number(site.address), view: LAST_VIEW };
  return new SiteScope({ image, module: site.module, point, copy, entry: copy.entry?.address }).parameters[0]?.place;
}
