// What GDB's actions stand for at one instruction of the program.

import { nowhere } from "../../../compile/expression/places.js";
import { INT } from "../../../compile/expression/types.js";
import { attempt, SourceError } from "../../../compile/language/errors.js";
import { type Action, parseExpression } from "../../../compile/language/tracepoint.js";
import { ProbeSite } from "../../../compile/probe/collect.js";
import { follow } from "../../../compile/probe/follow.js";
import { liveAddress } from "../../../model/address.js";
import { type Collection, DEFAULT_LIMITS } from "../../../model/collection.js";
import { MAX_SNAPSHOT_BYTES } from "../../../model/record-layout.js";
import { relocate } from "../../../model/relocation.js";
import { constant } from "../../../model/term.js";
import type { Scope } from "../../../model/value.js";
import { readStaticSymbols } from "../../../symbols/elf/symbols.js";
import type { Program } from "../../../symbols/program.js";
import { sourceNameOf } from "../../../symbols/resolve/addresses.js";
import { NO_COLLECTION } from "../../../trace/values/recorded-scope.js";
import { orNothing } from "./loading.js";

const NO_MODULE = "in a library that was not found";

function scopeAt(program: Program, pc: bigint): Scope {
  const isKnown = program.moduleAt(liveAddress(pc)) !== undefined;
  const [site] = (isKnown ? orNothing(() => program.resolve({ kind: "address", address: pc })) : undefined) ?? [];
  const nothing = (): undefined => undefined;
  const names = { global: nothing, type: nothing, errno: () => ({ type: INT, place: nowhere("not collected") }) };
  return site?.scope() ?? { ...NO_COLLECTION.scope, ...names, pc: constant(pc), entry: undefined };
}

function globalAt(program: Program, address: bigint): string[] {
  const module = program.moduleAt(liveAddress(address));
  const symbols = module ? readStaticSymbols(module.file) : [];
  const symbol = symbols.find(({ kind, start }) => kind === "object" && program.image.live(module!, start) === address);
  return symbol ? [sourceNameOf(symbol.name)] : [];
}

/** Those of `globals` that no action names are collected too. */
export function collectionAt(
  program: Program,
  pc: bigint,
  actions: readonly Action[],
  globals: readonly bigint[],
): Collection {
  const site = new ProbeSite({ kind: "address", scope: scopeAt(program, pc) });
  for (const action of actions) {
    const mistake = attempt(() => site.collect(action));
    if (mistake instanceof SourceError)
      site.miss(action, program.moduleAt(liveAddress(pc)) ? mistake.reason : NO_MODULE);
  }
  const { locals, parameters } = site.scope;
  const taken = [...site.keptScope().globals.keys(), ...[...locals, ...parameters].map(({ name }) => name)];
  for (const name of globals.flatMap((address) => globalAt(program, address))) {
    if (!taken.includes(name)) attempt(() => site.collect(parseExpression(name)));
  }
  // A trace keeps only the types that have been looked into.
  for (const item of site.collected) {
    if ("value" in item) follow(site.list, item.value, DEFAULT_LIMITS, MAX_SNAPSHOT_BYTES);
  }
  const { collected, list } = site;
  return relocate(
    { collected, fields: list.fields, scope: site.keptScope(), limits: DEFAULT_LIMITS },
    program.image.loaded,
  );
}
