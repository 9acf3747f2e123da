// `usdt:PROVIDER:NAME`: a site at the `nop` of each probe that a module's notes describe.

import { fileAddress } from "../../model/address.js";
import { binary } from "../../model/arithmetic.js";
import type { EventLocation } from "../../model/location.js";
import { cached } from "../../model/memo.js";
import { missing, register, type Term } from "../../model/term.js";
import { absent, type Scope } from "../../model/value.js";
import { readUsdtNotes, type UsdtNote } from "../../symbols/elf/notes.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import type { Program } from "../../symbols/program.js";
import { addressSite } from "../../symbols/resolve/addresses.js";
import type { Site } from "../../symbols/site.js";
import { LONG } from "../expression/types.js";
import { errors, WHY } from "./errors.js";
import { asVariables, eventScope, matcher, numbered, textValue } from "./event-scope.js";
import { operandValue, splitOperands } from "./usdt-operands.js";

/** As many as <sys/sdt.h> allows. */
const MOST_ARGUMENTS = 12;

export interface UsdtProbe extends UsdtNote {
  readonly module: ObjectFile;
}

export type UsdtPattern = Pick<Extract<EventLocation, { kind: "usdt" }>, "provider" | "name">;

const notes = new WeakMap<ObjectFile, UsdtNote[]>();
const ANY: UsdtPattern = { provider: "*", name: "*" };

/** DTrace writes `-` for the `__` in a probe's name. */
export function usdtProbes(modules: readonly ObjectFile[], pattern = ANY): UsdtProbe[] {
  const [isProvider, isName] = [matcher(pattern.provider), matcher(pattern.name)];
  return modules.flatMap((module) =>
    cached(notes, module, () => readUsdtNotes(module.file))
      .filter(({ provider, name }) => isProvider(provider) && (isName(name) || isName(name.replaceAll("__", "-"))))
      .map((note) => ({ ...note, module })),
  );
}

/** Where static variables of several files share a name, the debug information tells which one the probe sees. */
function symbolAddress(module: ObjectFile, scope: Scope, name: string, isThreadLocal: boolean): Term {
  const symbols = module.symbols();
  const named = isThreadLocal ? [] : [...symbols.data(name), ...symbols.code.filter((it) => it.name === name)];
  const [only, other] = new Set(named.map(({ start }) => start));
  if (only !== undefined && other === undefined) return module.addressTerm(only);
  const { place } = scope.global(name) ?? {};
  if (place?.kind !== "memory") return missing(WHY.unknownSymbol(name));
  return isThreadLocal ? binary("subtract", place.address, register("fs_base")) : place.address;
}

/** `$args` is the probe's arguments, so the function's own parameters count among the locals. */
function scopeOf({ module, provider, name, operands }: UsdtProbe, around: Scope): Scope {
  const addressOf = (symbol: string, isThreadLocal: boolean): Term =>
    symbolAddress(module, around, symbol, isThreadLocal);
  const values = splitOperands(operands).map((operand) => operandValue(operand, { scope: around, addressOf }));
  const extra = { type: LONG, place: absent(WHY.noSuchArgument(values.length)) };
  const padded = Array.from({ length: Math.max(MOST_ARGUMENTS, values.length) }, (_, index) => values[index] ?? extra);
  return eventScope(around, {
    language: around.language,
    parameters: asVariables(values),
    locals: [...around.locals, ...around.parameters],
    given: new Map([["provider", textValue(provider)], ["probe", textValue(name)], ...numbered(padded)]),
  });
}

function usdtSite(program: Program, probe: UsdtProbe): Site {
  const site = addressSite(program.image, probe.module, probe.address);
  return {
    ...site,
    kind: "usdt",
    scope: () => scopeOf(probe, site.scope()),
    ...(probe.semaphore !== undefined && { semaphore: fileAddress(probe.semaphore) }),
  };
}

export function usdtSites(program: Program, modules: readonly ObjectFile[], pattern: UsdtPattern): Site[] {
  const probes = usdtProbes(modules, pattern);
  if (probes.length === 0) {
    const spelled = ({ provider, name }: UsdtPattern): string =>
      pattern.provider === "*" ? name : `${provider}:${name}`;
    throw errors.unknownProbe(spelled(pattern), modules[0]!.name, usdtProbes(modules).map(spelled));
  }
  const differ = (part: keyof UsdtPattern): boolean => probes.some((probe) => probe[part] !== probes[0]![part]);
  const defaults = [...(differ("provider") ? ["$provider"] : []), ...(differ("name") ? ["$probe"] : []), "$args"];
  return probes.map((probe) => ({ ...usdtSite(program, probe), defaults }));
}
