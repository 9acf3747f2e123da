// An async function's call lasts from its first poll to the one that completes it, and is known by its future's address.

import { TracepinError } from "../../model/error.js";
import type { Location } from "../../model/location.js";
import { cached, groupBy } from "../../model/memo.js";
import { absent } from "../../model/value.js";
import { count } from "../../model/words.js";
import { isCoroutine } from "../../symbols/coroutines.js";
import type { SourceFunction } from "../../symbols/dwarf/functions.js";
import { NamePattern } from "../../symbols/names/patterns.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { findStarts } from "../../symbols/resolve/function-search.js";
import {
  asyncNameOf,
  BLOCK_NAME,
  mayHoldRust,
  POLL_NAME,
  returnsAsyncBlock,
  SECOND_BLOCK_NAME,
} from "../../symbols/rust/futures.js";
import { copyOf, type Site } from "../../symbols/site.js";
import { LONG } from "../expression/types.js";
import { coroutineEntries } from "./async/coroutines.js";
import { type AdjustedEntry, futureEntries, giving } from "./async/futures.js";
import { MOST_INLINED_CALLS } from "./inlined-returns.js";

type FunctionLocation = Extract<Location, { name: string }>;

const UNTIMED = {
  rust: "the optimiser has hidden where this async function's polls begin and end, so only the making of its future is seen",
  coroutine: "this call only starts an async coroutine, which may go on after it",
};

/** A call that only makes a future or a coroutine, whose body is not followed. */
function untimed(site: Site, why: string): AdjustedEntry {
  const unknown = { type: LONG, place: absent(why) };
  return {
    ...site,
    adjustExit(exit, warn) {
      warn(`\`${exit.position.function}%return\` has no $duration: ${why}`);
      return { ...exit, scope: giving(exit, { duration: unknown, running: unknown }) };
    },
  };
}

/** The exits of one function as they are to be traced, which changes only those of async functions. */
export function asCompletions(exits: readonly Site[], warn: (warning: string) => void): Site[] {
  return exits.map((exit) => (exit.entryProbe as Partial<AdjustedEntry>).adjustExit?.(exit, warn) ?? exit);
}

/** `body` is the name of the poll function within that of the location. */
function pollsOf(
  program: Program,
  location: FunctionLocation,
  among: readonly ObjectFile[] | undefined,
  body: string,
): Site[] {
  if (location.name.includes("{")) return [];
  const name = `${location.name}::${body}`;
  const hasPolls = (module: ObjectFile): boolean =>
    mayHoldRust(module) && findStarts(program.image, module, new NamePattern(name)).length > 0;
  const modules = program.modulesMatching(location.module, among).filter(hasPolls);
  return modules.length > 0 ? resolveOrNone(() => program.resolve({ ...location, name }, modules)) : [];
}

/** Of the functions among `calls` that have one `async` block and return it. */
function blockPollsOf(calls: readonly Site[], named: (body: string) => Site[]): Site[] {
  const makers = calls.filter((it) => copyOf(it) && returnsAsyncBlock(copyOf(it)!));
  if (makers.length === 0) return [];
  const names = new Set<string | undefined>(makers.map(({ position }) => withoutGenerics(position.function)));
  for (const other of named(SECOND_BLOCK_NAME)) names.delete(asyncNameOf(other));
  return named(BLOCK_NAME).filter((it) => names.has(asyncNameOf(it)));
}

/** What the location names, and the poll functions of the async ones among that. */
function search(
  program: Program,
  location: FunctionLocation,
  among: readonly ObjectFile[] | undefined,
): { found: Site[]; allPolls: Site[] } {
  const resolve = (): Site[] => program.resolve(location, among);
  // Such a glob matches the poll functions too, and to search again would take as long.
  const whole = location.name.endsWith("*") && !location.name.includes("{") ? resolve() : undefined;
  const named = (body: string): Site[] =>
    whole?.filter((it) => asyncNameOf(it) && it.position.function!.startsWith(`${asyncNameOf(it)}::${body}`)) ??
    pollsOf(program, location, among, body);
  const polls = named(POLL_NAME);
  // The function that makes the future may have left no code.
  const found = whole ?? (polls.length > 0 ? resolveOrNone(resolve) : resolve());
  return { found, allPolls: [...polls, ...blockPollsOf(found, named)] };
}

function resolveOrNone(resolve: () => Site[]): Site[] {
  try {
    return resolve();
  } catch (error) {
    if (error instanceof TracepinError && error.kind === "location") return [];
    throw error;
  }
}

const withoutGenerics = (name = ""): string => (name.endsWith(">") ? name.replace(/(?<=\w)<.*$/, "") : name);

/** Where the calls of a function begin. */
export function resolveCalls(
  program: Program,
  location: FunctionLocation,
  among: readonly ObjectFile[] | undefined,
  warn: (warning: string) => void,
): Site[] {
  const { found, allPolls } = search(program, location, among);
  const polls = groupBy(allPolls, asyncNameOf);
  const followsInlined =
    new Set(allPolls.filter(({ kind }) => kind === "inlined").map(copyOf)).size <= MOST_INLINED_CALLS;
  const entries = [...polls].flatMap(([name, copies]) => {
    const { entries, leftOut } = futureEntries(program, copies, followsInlined);
    if (entries.length > 0 && leftOut > 0)
      warn(`\`${name}\` leaves out ${count(leftOut, "place")} where the async function's body is inlined`);
    return entries;
  });
  const followed = new Set(entries.map(({ position }) => position.function));
  const copiesOfPolls = new Set(allPolls.map(copyOf));
  // A coroutine's ramp may have many copies, which all stand for the same entries.
  const coroutines = new Map<SourceFunction, Site[]>();
  const others = found.flatMap((site): Site[] => {
    const copy = copyOf(site);
    if (copy && isCoroutine(site.module, copy)) {
      const isFollowed = cached(coroutines, copy.source, () => coroutineEntries(program, site) ?? []).length > 0;
      return isFollowed ? [] : [untimed(site, UNTIMED.coroutine)];
    }
    const name = withoutGenerics(site.position.function);
    if (followed.has(name) || (copiesOfPolls.has(copy) && followed.has(asyncNameOf(site)))) return [];
    return [polls.has(name) ? untimed(site, UNTIMED.rust) : site];
  });
  // Each unit that uses an inline coroutine describes its ramp.
  const starts = new Map([...coroutines.values()].flat().map((it) => [`${it.module.key} ${it.address}`, it]));
  const all = [...others, ...entries, ...starts.values()];
  if (all.length > 0) return all;
  throw new TracepinError(
    "location",
    `the async function \`${location.name}\` is inlined so that its calls cannot be found`,
    [`trace its lines, the function that awaits it, or each of its polls as \`${location.name}::${POLL_NAME}\``],
  );
}
