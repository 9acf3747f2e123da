// `FUNCTION%return` is a site at each exit. Return addresses are never touched, so unwinders see nothing of it.

import { fileAddress } from "../../model/address.js";
import { TracepinError } from "../../model/error.js";
import type { Location, SourcePosition, TracepointLocation } from "../../model/location.js";
import { groupBy } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { plus, register } from "../../model/term.js";
import { absent, type Scope, type Value } from "../../model/value.js";
import { count } from "../../model/words.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { positionsIn } from "../../symbols/resolve/addresses.js";
import type { Site } from "../../symbols/site.js";
import { converted } from "../expression/operators.js";
import { keptFromEntry } from "../expression/builtins.js";
import { withMovedPointers } from "../expression/goroutines.js";
import { computed, placeProvided } from "../expression/places.js";
import { LONG } from "../expression/types.js";
import { asCompletions, resolveCalls } from "./async-calls.js";
import { undecodedReturns } from "./errors.js";
import { type Exit, exitsOf, undecodedIn } from "./exits.js";
import { inlinedReturns, MOST_INLINED_CALLS, withCallKeys } from "./inlined-returns.js";
import type { TailCalls } from "./tail-calls.js";

const NOT_FOLLOWED = "it ended by jumping to a function whose return could not be watched";
const RAX = computed(LONG, register("rax"));
const FRAME_AT_EXIT = plus(register("rsp"), WORD);

/** The function is there, and has no exit. */
export class NoReturn extends TracepinError {}

/** The parts of the scope that all of a function's exits share. */
function scopeAtExits(entryProbe: Site): Omit<Scope, "pc"> {
  const entry = entryProbe.scope();
  const kept = (value: Value): Value =>
    entry.language === "go" ? withMovedPointers(keptFromEntry(value)) : keptFromEntry(value);
  return {
    language: entry.language,
    atCall: false,
    frameAddress: FRAME_AT_EXIT,
    parameters: entry.parameters.map(({ name, ...value }) => ({ name, ...kept(value) })),
    locals: [],
    debugInfoAdvice: entry.debugInfoAdvice,
    global: (name) => entry.global(name),
    type: (name) => entry.type(name),
    macro: (name) => entry.macro?.(name),
    errno: () => entry.errno(),
  };
}

function resultAt({ to }: Exit, isFollowed: boolean, { type, place }: Value): Value {
  if (to === "caller" || place.kind === "missing") return { type, place };
  if (!isFollowed) return { type, place: absent(NOT_FOLLOWED) };
  return { type, place: placeProvided({ op: "call", part: "hasReturned" }, place, type.size, NOT_FOLLOWED) };
}

/** The function is the one that returns, whatever has been inlined into it there. */
function positionAt({ module, position }: Site, { address, isShared }: Exit): SourcePosition {
  const found = isShared ? undefined : positionsIn(module, address).at(-1);
  return found?.line === undefined ? position : { ...found, function: position.function };
}

export function returnsOf(entryProbe: Site, tailCalls: TailCalls): Site[] {
  const { module } = entryProbe;
  const entry = entryProbe.functionEntry() ?? entryProbe.address;
  const shared = scopeAtExits(entryProbe);
  const result = entryProbe.result?.() ?? RAX;
  const isWord = ["integer", "enum", "pointer"].includes(result.type.kind) && result.type.size <= WORD;
  const results = { retval: result, retword: isWord ? converted(result, LONG) : RAX };
  return (exitsOf(module, Number(entry)) ?? []).map((exit) => {
    const tailCallHooks = entryProbe.callFrame ? undefined : tailCalls.follow(module, exit);
    const given = new Map(
      Object.entries(results).map(([name, value]) => [name, resultAt(exit, !!tailCallHooks, value)]),
    );
    return {
      module,
      address: fileAddress(exit.address),
      kind: "return",
      position: positionAt(entryProbe, exit),
      scope: () => ({ ...shared, pc: module.addressTerm(exit.address), given }),
      functionEntry: () => entry,
      defaults: result.type.kind === "void" ? ["$duration"] : ["$retval", "$duration"],
      when: exit.when,
      entryProbe,
      callKey: entryProbe.callKey ?? FRAME_AT_EXIT,
      isShared: exit.isShared,
      tailCallHooks: tailCallHooks && [{ module, address: entry, role: "arrive" }, ...tailCallHooks],
    };
  });
}

export function resolveReturns(
  program: Program,
  location: Extract<Location, { name: string }> & Pick<TracepointLocation, "isOutOfLine">,
  among: readonly ObjectFile[] | undefined,
  tailCalls: TailCalls,
  warn: (warning: string) => void,
): Site[] {
  const { name, isOutOfLine } = location;
  const entries = resolveCalls(program, location, among, warn);
  const completions = entries.flatMap((entry) => entry.returns?.(scopeAtExits(entry)) ?? []);
  const found = entries.filter((entry) => !entry.returns);
  if (found.length === 0 && completions.length > 0) return completions;
  const starts = isOutOfLine ? found : withCallKeys(found);
  const calls = starts.filter(({ kind }) => kind === "call");
  const inlined = starts.filter(({ kind, callKey }) => kind === "inlined" && callKey);
  const sites = [
    ...calls.flatMap((entryProbe) => returnsOf(entryProbe, tailCalls)),
    ...inlinedReturns(program, inlined, scopeAtExits),
  ];
  const leftOut = starts.length - calls.length - inlined.length;
  const why = isOutOfLine
    ? "only real calls count here"
    : `returns are found for up to ${MOST_INLINED_CALLS}, in code that has unwind data`;
  const omission = `\`${name}%return\` leaves out ${count(leftOut, "inlined call")}: ${why}`;
  if (leftOut > 0 && leftOut === starts.length && completions.length === 0) throw new NoReturn("location", omission);
  for (const call of calls) {
    const from = undecodedIn(call.module, Number(call.functionEntry() ?? call.address));
    if (from === undefined) continue;
    const message = undecodedReturns(call.position.function ?? name, call.module.name, from);
    if (sites.length === 0) throw new NoReturn("location", message);
    warn(message);
  }
  if (sites.length + completions.length === 0) throw new NoReturn("location", `\`${name}\` never returns`);
  if (leftOut > 0) warn(omission);
  const warnings = new Set<string>();
  const ends = [...groupBy(sites, ({ entryProbe }) => entryProbe).values()].flatMap((exits) =>
    asCompletions(exits, (warning) => warnings.add(warning)),
  );
  if (warnings.size > 0) warn([...warnings][0]! + (warnings.size > 1 ? `; so too for ${warnings.size - 1} more` : ""));
  return [...ends, ...completions];
}
