// The tracepoints and state variables that GDB sends before `tstart`. All bytecode is checked as it arrives.

import { TIMESTAMP } from "../../../command/gdb-files/lines.js";
import { type Definition, type StateVariable, variableIn } from "../format/experiment.js";
import { Malformed, numberIn, partsOf, textIn, wordIn } from "../format/hex.js";
import { MAX_TRACEPOINT_NUMBER } from "../format/trace-frame.js";
import { compileActions, compileCondition, type CompileContext, splitActions } from "./compile.js";

const MAX_LOCATIONS = 1000;
/** Limits for each location. */
const MAX_ACTIONS = 1000;
const MAX_SOURCES = 1000;
const MAX_VARIABLES = 1000;
const MAX_STEP_COUNT = 1_000_000;

/** gdbserver predefines `$trace_timestamp` as state variable 1. */
const BUILT_IN: StateVariable = { number: 1, name: TIMESTAMP, initial: 0n, isBuiltIn: true };

/** GDB defines state variables after the bytecode that mentions them, so the first check accepts any number. */
const checking = (pc: bigint | undefined): CompileContext => ({ pc, nameOf: String });

export const conditionOf = ({ options }: Definition): string | undefined => /:(X[^:]*)/.exec(options)?.[1];

export class Download {
  definitions: Definition[] = [];
  readonly variables = new Map([[BUILT_IN.number, BUILT_IN]]);

  find(number: string | undefined, address: string | undefined): Definition {
    const found = this.#found(numberIn(number), wordIn(address));
    if (!found) throw new Malformed("there is no such tracepoint");
    return found;
  }

  /** `QTDP`. Gives the definition, if no more of it is to come. */
  define(packet: string, checkAddress: (address: bigint) => void): Definition | undefined {
    const text = packet.replace(/-$/, "");
    const definition = text.startsWith("-") ? this.#addActions(text.slice(1)) : this.#add(text, checkAddress);
    return text === packet ? definition : undefined;
  }

  /** `QTDPsrc` */
  addSource(text: string): void {
    const [number, address, kind, start, length, digits] = partsOf(text, ":", 6);
    const { sources } = this.find(number, address);
    if (kind !== "at" && kind !== "cond" && kind !== "cmd") throw new Malformed("expected at, cond or cmd");
    if (numberIn(start) !== 0 || numberIn(length) * 2 !== digits!.length) throw new Malformed("its length is wrong");
    if (sources.length === MAX_SOURCES) throw new Malformed(`a tracepoint may have ${MAX_SOURCES} lines`);
    sources.push({ kind, text: textIn(digits) });
  }

  /** `QTDV` */
  addVariable(text: string): StateVariable {
    const variable = variableIn(text);
    if (this.variables.size >= MAX_VARIABLES && !this.variables.has(variable.number))
      throw new Malformed(`there may be ${MAX_VARIABLES} state variables`);
    this.variables.set(variable.number, variable);
    return variable;
  }

  #found(number: number, address: bigint): Definition | undefined {
    return this.definitions.find((it) => it.number === number && it.address === address);
  }

  #add(text: string, checkAddress: (address: bigint) => void): Definition {
    const [, digits, place, state, steps, passes, options = ""] =
      /^(\w+):(\w+):([ED]):(\w+):(\w+)((?::F[\da-f]+)?(?::X[^:]*)?)$/.exec(text) ?? [];
    const [number, address] = [numberIn(digits, MAX_TRACEPOINT_NUMBER), wordIn(place)];
    const counts = { stepCount: numberIn(steps, MAX_STEP_COUNT), passCount: numberIn(passes) };
    const unfilled = { actions: [], stepActions: [], sources: [], hits: 0, usage: 0 };
    const definition = { number, address, isEnabled: state === "E", options, ...counts, ...unfilled };
    if (number === 0) throw new Malformed("tracepoints are numbered from 1");
    if (this.definitions.length === MAX_LOCATIONS) throw new Malformed(`there may be ${MAX_LOCATIONS} locations`);
    const condition = conditionOf(definition);
    if (condition) compileCondition(condition, checking(address));
    checkAddress(address);
    // GDB sends a location again when its library comes back to the same address.
    const earlier = this.#found(number, address);
    if (earlier) [definition.hits, definition.usage] = [earlier.hits, earlier.usage];
    this.definitions = [...this.definitions.filter((it) => it !== earlier), definition];
    return definition;
  }

  #addActions(text: string): Definition {
    const [number, address, list = ""] = partsOf(text, ":", 3);
    const definition = this.find(number, address);
    // Only the first packet of a step's actions is marked.
    const isStep = list.startsWith("S") || definition.stepActions.length > 0;
    const actions = isStep ? definition.stepActions : definition.actions;
    const added = splitActions(list.replace(/^S/, ""));
    if (actions.length + added.length > MAX_ACTIONS) throw new Malformed(`there may be ${MAX_ACTIONS} actions`);
    compileActions(added, checking(isStep ? undefined : definition.address));
    actions.push(...added);
    return definition;
  }
}
