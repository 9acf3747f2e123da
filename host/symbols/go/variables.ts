// The variables of a Go function as its source has them. DWARF lists results among the parameters, puts all of a
// block's variables in scope from its start, and shows one that moved to the heap as a pointer named `&x`.

import { isDeepStrictEqual } from "node:util";
import { once } from "../../model/memo.js";
import { WORD } from "../../model/record-layout.js";
import { register } from "../../model/term.js";
import { linkedType, type Type } from "../../model/type.js";
import { absent, inMemory, OPTIMIZED_OUT, type Place, type Value, type Variable } from "../../model/value.js";
import { instructionsIn, registersWrittenIn } from "../../x86/index.js";
import { AT, OP, TAG } from "../dwarf/constants.js";
import type { Die } from "../dwarf/die.js";
import type { FunctionCopy } from "../dwarf/functions.js";
import type { Locations } from "../dwarf/locations.js";
import type { DwarfExpression } from "../dwarf/operations.js";
import { WHY } from "../errors.js";
import type { ObjectFile } from "../object-file.js";
import { bytesOf, inPieces } from "../scope/places.js";
import type { SiteFrame } from "../scope/site-frame.js";
import { locationsOf, type VariableReader } from "../scope/variable-reader.js";
import { visibleVariables } from "../scope/visible-variables.js";
import { VOID } from "../types/type-reader.js";
import { goCall, scalarPartsOf } from "./calling-convention.js";
import { Captures, isCaptured } from "./captures.js";
import { prologueOf } from "./stack-check.js";

// Go has no callee-saved registers. Yet DWARF may go on placing a variable in one until it has been loaded again.

/** These functions never return, or are written to preserve the registers. */
const HARMLESS_CALLEE = /^runtime\.(gcWriteBarrier|duff|morestack|(go)?[pP]anic|throw$|fatal$)/;

/** What has become of the registers at one instruction, since the call from which control falls through to it. */
class ClobberedRegisters {
  constructor(
    private readonly module: ObjectFile,
    private readonly address: number,
  ) {}

  /** Whether a variable is said to be in a register that it was in before that call, and that nothing has set since. */
  affect(locations: Locations): boolean {
    const registersAt = (address: number): number[] =>
      locations.at({ address, view: 0 })?.operations.flatMap((it) => (it.code === OP.regx ? [it.number] : [])) ?? [];
    const now = registersAt(this.address);
    const call = now.length > 0 ? this.#lastCall() : undefined;
    return call !== undefined && registersAt(call.start).some((it) => now.includes(it) && !call.setSince.has(it));
  }

  readonly #lastCall = once((): { start: number; setSince: Set<number> } | undefined => {
    const { file } = this.module;
    const functions = this.module.goFunctions();
    const end = this.address;
    const before = instructionsIn(file, { start: functions.at(end)?.start ?? end, end });
    const last = before.findLast(({ flow }) => flow !== "next" && flow !== "branch");
    if (last?.flow !== "call" && last?.flow !== "system-call") return undefined;
    if (last.target !== undefined && HARMLESS_CALLEE.test(functions.at(last.target)?.name ?? "")) return undefined;
    return { start: last.address, setSince: registersWrittenIn(file, { start: last.address, end }) };
  });
}

const ESCAPED = "&";
/** The compiler's own: `~r0` and `~p0` for what has no name, `.dict`, `.autotmp_3`, `#yield1`. */
const UNWRITTEN = /^&?([~.#]|_?$)/;
const DICTIONARY: Type = { kind: "pointer", name: "dictionary", size: WORD, target: { type: VOID } };

const isResult = (die: Die): boolean => die.flag(AT.variableParameter);
const isEscaped = (die: Die): boolean => die.name?.startsWith(ESCAPED) ?? false;
const isWritten = (die: Die): boolean => !UNWRITTEN.test(die.name ?? "");
const nameOf = (die: Die): string => (die.name ?? "").slice(isEscaped(die) ? ESCAPED.length : 0);
const declaredLine = (die: Die): number => die.number(AT.declLine) ?? 0;

/** Parameters and results, in order. A function that defers may list each result twice. */
function signatureOf({ die }: FunctionCopy): Die[] {
  const all = die.childrenTagged(TAG.formalParameter);
  return all.filter((it, index) => !isResult(it) || all.findIndex(({ name }) => name === it.name) === index);
}

/** Generic code takes a dictionary of its types after any receiver. Optimised, it does not list it. */
function dictionaryIndex(name: string, parameters: readonly Die[]): number | undefined {
  if (parameters.some((it) => it.name === ".dict")) return undefined;
  if (name.endsWith("]")) return 0;
  return /\]\)?\.[^.\]]+$/.test(name) && !/\]\.(func|gowrap|deferwrap)\d+$|-range\d+$/.test(name) ? 1 : undefined;
}

const hasParts = (type: Type): boolean => (scalarPartsOf(type)?.length ?? 0) > 1;

/** Where only one part of a variable is used, Go gives that part's location as the whole's. No register holds two. */
function isOnePart(die: Die, type: Type): boolean {
  const isRegister = ({ operations }: DwarfExpression): boolean =>
    operations.length === 1 && operations[0]?.code === OP.regx;
  return hasParts(type) && (locationsOf(die)?.listed.some(isRegister) ?? false);
}

export class GoVariables {
  constructor(
    private readonly module: ObjectFile,
    private readonly copy: FunctionCopy,
    private readonly address: number,
    private readonly frame: SiteFrame,
    private readonly reader: VariableReader,
  ) {}

  get parameters(): Variable[] {
    return this.#visible()
      .parameters.filter((it) => isWritten(it) && !isResult(it))
      .map((die) => ({ name: nameOf(die), ...this.#readParameter(die) }));
  }

  get locals(): Variable[] {
    const { parameters, locals } = this.#visible();
    const isDeclared = (die: Die): boolean =>
      isCaptured(die) || declaredLine(die) < this.#line() || this.#read(die).place.kind !== "missing";
    const own = locals.filter(
      (it) => isDeclared(it) && !parameters.some((other) => !isResult(other) && this.#isHeapCopyOf(it, other)),
    );
    return [...own, ...parameters.filter(isResult)]
      .filter(isWritten)
      .map((die) => ({ name: nameOf(die), ...(isCaptured(die) ? this.#readCaptured(die) : this.#read(die)) }));
  }

  /** Asked at the entry, where the frame's address is as at a `ret`. Several results make a struct. */
  get result(): Value {
    const results = signatureOf(this.copy)
      .filter(isResult)
      .map((die, index) => ({
        name: isWritten(die) ? nameOf(die) : `r${index}`,
        type: this.#typeOf(die),
        place: this.#passed().get(die) ?? absent(WHY.unknownResultPlace),
      }));
    if (results.length <= 1) return results[0] ?? { type: VOID, place: absent(WHY.noResult) };
    let size = 0;
    const members = results.map(({ name, type }) => ({ name, type, offset: (size += type.size) - type.size }));
    const name = `(${results.map(({ type }) => type.name).join(", ")})`;
    const place = inPieces(results.map(({ type, place }) => ({ size: type.size, place })));
    return { type: { kind: "struct", name, size, members }, place };
  }

  readonly #clobbered = once(() => new ClobberedRegisters(this.module, this.address));

  readonly #visible = once(() => {
    const { parameters, locals } = visibleVariables(this.copy, this.address);
    return { parameters: parameters.map((it) => it.die), locals: locals.map((it) => it.die) };
  });

  /** In this function's own source, also where the instruction is of one that is inlined into it. */
  readonly #line = once((): number => {
    const call = this.copy.inlinedCalls.find((it) => it.covers(this.address));
    return (call ? call.calledAt.line : this.copy.unit.lines()?.rowAt(this.address)?.line) ?? 0;
  });

  /** Where the caller puts each argument, and finds each result. Empty unless the signature accounts for the room that the runtime expects. */
  readonly #passed = once((): Map<Die, Place | undefined> => {
    const go = this.copy.caller ? undefined : this.module.goFunctions().at(this.address);
    if (!go) return new Map();
    // Only the concrete function lists those without a name, in their order.
    const all = signatureOf(this.copy);
    const parameters: (Die | undefined)[] = all.filter((it) => !isResult(it));
    const dictionary = dictionaryIndex(go.name, all);
    if (dictionary !== undefined) parameters.splice(dictionary, 0, undefined);
    const typeOf = (die: Die | undefined): Type => (die ? this.#typeOf(die) : DICTIONARY);
    const { usesRegisters } = prologueOf(this.module, go);
    const signature = { parameters: parameters.map(typeOf), results: all.filter(isResult).map(typeOf), usesRegisters };
    const { places, resultPlaces, size } = goCall(signature, this.frame.address());
    if (size !== go.argumentSize) return new Map();
    const passed = [...places, ...resultPlaces];
    return new Map(
      [...parameters, ...all.filter(isResult)].flatMap((die, index) => (die ? [[die, passed[index]] as const] : [])),
    );
  });

  #isHeapCopyOf(local: Die, parameter: Die): boolean {
    return local.name === `${ESCAPED}${parameter.name}` && declaredLine(local) === declaredLine(parameter);
  }

  #typeOf(die: Die): Type {
    const type = this.reader.typeOf(die);
    return isEscaped(die) && type.kind === "pointer" ? linkedType(type.target) : type;
  }

  /** A slot that is a variable's for the whole function is filled by its declaration, or by the `func` line. */
  #isUnset(die: Die): boolean {
    if (!locationsOf(die)?.single?.operations.length) return false;
    const headerLine = this.copy.source.definedAt.line;
    const isSignature = die.tag === TAG.formalParameter;
    if (isSignature && !isResult(die) && this.#passed().size === 0) return false;
    return isSignature || isCaptured(die) || declaredLine(die) <= (headerLine ?? 0)
      ? this.#line() === headerLine
      : declaredLine(die) >= this.#line();
  }

  #readParameter(die: Die): Value {
    const [type, passed] = [this.#typeOf(die), this.#passed().get(die)];
    if (passed && this.frame.isEntry) return { type, place: passed };
    // Once a parameter has moved to the heap, what is left of it elsewhere is stale.
    const moved = this.#visible().locals.find((it) => this.#isHeapCopyOf(it, die) && !this.#isUnset(it));
    if (moved || isEscaped(die) || passed?.kind !== "memory") return this.#read(moved ?? die);
    if (locationsOf(die)?.single) return { type, place: passed };
    const { place } = this.#read(die);
    const isElsewhere = place.kind === "memory" && !isDeepStrictEqual(place, passed);
    return { type, place: isElsewhere && hasParts(type) ? absent(WHY.unknownPart) : place };
  }

  /** An inlined closure has no object of its own. */
  readonly #captures = once((): Captures | undefined => {
    const go = this.copy.caller ? undefined : this.module.goFunctions().at(this.address);
    return go && new Captures(this.module, this.copy, go);
  });

  readonly #closure = once(() => (this.frame.isEntry ? register("rdx") : this.#captures()?.closureAt(this.address)));

  /** A variable that the closure copies is never assigned again, so the closure's own copy stays true. */
  #readCaptured(die: Die): Value {
    const [described, captures] = [this.#read(die), this.#captures()];
    const closure = captures && this.#closure();
    const place = closure && captures.placeIn(closure, die, described.type, isEscaped(die));
    const isBetter = place && (place.kind !== "missing" || described.place.kind === "missing");
    return isBetter ? { type: described.type, place } : described;
  }

  #read(die: Die): Value {
    const type = this.#typeOf(die);
    if (this.#isUnset(die)) return { type, place: absent(WHY.notYetLive) };
    if (!isEscaped(die) && isOnePart(die, type)) return { type, place: absent(WHY.unknownPart) };
    const locations = locationsOf(die);
    if (locations && this.#clobbered().affect(locations)) return { type, place: absent(OPTIMIZED_OUT) };
    const value = this.reader.read(die);
    return isEscaped(die) ? { type, place: inMemory(bytesOf(value.place, 0, WORD)) } : value;
  }
}
