// The entries of a C++ coroutine.

import { binary } from "../../../model/arithmetic.js";
import { constant, load, plus, type WordSize } from "../../../model/term.js";
import { clangCoroutineOf, type GccCoroutine, gccCoroutineOf, RESUMED_FRAME } from "../../../symbols/coroutines.js";
import type { Program } from "../../../symbols/program.js";
import { flowGraphOf } from "../../../symbols/resolve/duplicated-code.js";
import { copyOf, type Site, siteAt } from "../../../symbols/site.js";
import { clangPolls } from "./clang-coroutines.js";
import { atFinalSuspensions, suspensionsIn } from "./coroutine-code.js";
import { entriesOf, type Polls } from "./polls.js";

/** All of the body runs in the actor, whose frame is described. */
function gccPolls({ image }: Program, { module, position }: Site, coroutine: GccCoroutine): Polls {
  const { resumer, start, index, promise, parameters } = coroutine;
  const site = siteAt(
    { image, module, point: { address: start, view: 0 }, copy: resumer, entry: start },
    "call",
    position,
  );
  const waitsAt = load(plus(RESUMED_FRAME, index.offset), index.type.size as WordSize);
  const progress = binary("subtract", waitsAt, constant(index.first));
  const reached = flowGraphOf(module, resumer)!.reachedWithoutExceptions();
  return {
    starts: [{ site, future: RESUMED_FRAME, progress, parameters }],
    ends: [...atFinalSuspensions(module, resumer, reached, promise), ...suspensionsIn(module, resumer, start)],
  };
}

/** Of the coroutine that `call` starts. Undefined where its first resumption or its completion could be missed. */
export function coroutineEntries(program: Program, call: Site): Site[] | undefined {
  const byGcc = gccCoroutineOf(call);
  const byClang = byGcc ? undefined : clangCoroutineOf(call.module, copyOf(call)!.source);
  const polls = byGcc ? gccPolls(program, call, byGcc) : byClang && clangPolls(program, call.module, byClang);
  if (!polls?.ends.length) return undefined;
  const of = { name: call.position.function, language: "c++", id: (byGcc ?? byClang)!.start, size: 0 } as const;
  return entriesOf(program, of, polls);
}
