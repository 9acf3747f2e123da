// Runs the commands of GDB that define a trace experiment, as `-x` does.

import { existsSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { RESERVED_NAMES } from "../../compile/expression/builtins.js";
import { locating } from "../../compile/language/errors.js";
import { cutAt } from "../../compile/language/splitting.js";
import type { Action, Expression, TracepointSpec } from "../../compile/language/tracepoint.js";
import type { TracepointLocation } from "../../model/location.js";
import type { TraceOptions } from "../../tracer/options.js";
import { type Actions, ACTIONS, collectedBy, gdbExpression, printedBy, readActions } from "./actions.js";
import { errors } from "./errors.js";
import {
  type CommandLine,
  countIn,
  fullName,
  integerIn,
  lineOf,
  readLines,
  TIMESTAMP,
  unabbreviated,
} from "./lines.js";
import { gdbLocation, placeAndCondition } from "./locations.js";

/** A tracepoint, which later commands may change. */
interface Defined {
  readonly origin: string;
  readonly place: string;
  readonly location: TracepointLocation;
  condition: Expression | undefined;
  actions: Actions;
  /** Zero for none. */
  passCount: number;
  isDisabled: boolean;
}

/** The tracepoints that command files have defined so far, by GDB's numbers. */
class Definitions {
  readonly #byNumber = new Map<number, Defined>();
  /** Convenience variables, by their names with `$`. */
  readonly #numbers = new Map<string, number>();
  #last = 0;

  add(definition: Defined): void {
    this.#byNumber.set(++this.#last, definition);
    for (const name of ["$bpnum", "$tpnum"]) this.#numbers.set(name, this.#last);
  }

  remember(name: string, text: string): void {
    this.#numbers.set(name, this.number(text));
  }

  number(text: string): number {
    if (/^\$(bp|tp)num$/.test(text) && this.#last === 0) throw errors.noTracepoint("");
    return this.#numbers.get(text) ?? countIn(text, "a number");
  }

  /** The tracepoints in a list such as `1 3-5 $bpnum`. An empty list means `byDefault`. */
  select(list: string, byDefault: "last" | "all"): Defined[] {
    return this.#numbersIn(list || (byDefault === "last" ? "$bpnum" : "all")).map((it) => this.#byNumber.get(it)!);
  }

  delete(list: string): void {
    for (const number of this.#numbersIn(list || "all")) this.#byNumber.delete(number);
  }

  /** Whether deleting has left some tracepoint with another number than GDB would give it. */
  get isRenumbered(): boolean {
    return [...this.#byNumber.keys()].some((number, index) => number !== index + 1);
  }

  specs(defaultCollect: readonly Action[]): TracepointSpec[] {
    return [...this.#byNumber.values()].map((definition) => specOf(definition, defaultCollect));
  }

  #numbersIn(list: string): number[] {
    if (list === "all") return [...this.#byNumber.keys()];
    return list.split(/\s+/).flatMap((item) => {
      const [first, last] = (/^(\d+)-(\d+)$/.exec(item)?.slice(1) ?? [item]).map((part) => this.number(part));
      const found =
        last === undefined
          ? [first!].filter((number) => this.#byNumber.has(number))
          : [...this.#byNumber.keys()].filter((number) => first! <= number && number <= last);
      if (found.length === 0) throw errors.noTracepoint(item);
      return found;
    });
  }
}

function specOf(definition: Defined, defaultCollect: readonly Action[]): TracepointSpec {
  const { origin, place, location, condition, passCount, isDisabled } = definition;
  const { printfText, ...actions } = definition.actions;
  const collect = [...defaultCollect, ...actions.collect];
  const shown = collect.filter(({ isSilent, conversion }) => !isSilent && !conversion);
  const stepCount = actions.stepping?.count ?? 0;
  return {
    ...actions,
    origin,
    location,
    collect,
    isDisabled,
    text: tracepointText({ place, condition: condition?.text, shown, printfText, passCount, stepCount }),
    ...(condition && { condition }),
    ...(passCount > 0 && { limit: passCount }),
  };
}

/** The counts are zero for none. */
type Clauses = Pick<Defined, "place" | "passCount"> &
  Pick<Actions, "printfText"> & { condition?: string; shown: Action[]; stepCount: number };

/** One of GDB's tracepoints, as a trace names it. */
export function tracepointText({ place, condition, shown, printfText, passCount, stepCount }: Clauses): string {
  const collected = shown.map(({ text }) => text).join(", ");
  const clauses = {
    if: condition,
    collect: collected,
    printf: printfText,
    limit: passCount,
    "while-stepping": stepCount,
  };
  return [place, ...Object.entries(clauses).flatMap(([word, value]) => (value ? `${word} ${value}` : []))].join(" ");
}

/** A trace keeps the number of steps only in the tracepoint's text. */
export function stepCountIn(text: string): number | undefined {
  const digits = / while-stepping (\d+)$/.exec(text)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

const MAX_SOURCED_FILES = 200;
const LEAST_BUFFER_SIZE = 1024;

// prettier-ignore
const COMMANDS = [
  "tr|ace", "tp", "ft|race", "dp|rintf", "ac|tions", "comm|ands", "cond|ition", "pas|scount", "tv|ariable", "en|able", "dis|able",
  "d|elete", "set", "so|urce", "tstar|t", "ig|nore",
] as const;

// prettier-ignore
const SETTINGS = [
  "default-c|ollect", "trace-b|uffer-size", "ci|rcular-trace-buffer", "disc|onnected-tracing", "br|eakpoint",
  "trace-u|ser", "trace-n|otes", "trace-s|top-notes",
] as const;

/** These say how GDB itself talks, so there is nothing to do for them. */
const TERMINAL_SETTINGS = [
  "pag|ination",
  "conf|irm",
  "hei|ght",
  "wi|dth",
  "verb|ose",
  "trace-c|ommands",
  "dprintf-s|tyle",
];

export interface CommandFiles {
  readonly specs: TracepointSpec[];
  readonly stateVariables: Map<string, bigint>;
  readonly options: Partial<TraceOptions>;
  readonly warnings: string[];
}

function isOn(text: string): boolean {
  if (/^(|on|1|yes|enable)$/.test(text)) return true;
  if (/^(off?|0|no|disable|auto)$/.test(text)) return false;
  throw errors.expected("`on` or `off`", text);
}

/** Takes off the `tracepoints` of `enable tracepoints 2`. */
function numberList(text: string): string {
  const { word, rest } = lineOf(text, "");
  return unabbreviated(word, ["tr|acepoints", "b|reakpoints"]) ? rest : text;
}

function firstWord(text: string): [word: string, rest: string] {
  const [word = ""] = text.split(/\s/, 1);
  return [word, text.slice(word.length).trim()];
}

/** What the commands so far have defined. */
class CommandFileReader {
  readonly #definitions = new Definitions();
  readonly #stateVariables = new Map<string, bigint>();
  readonly #options: Record<string, boolean | number> = {};
  readonly #warnings: string[] = [];
  #defaultCollect: Action[] = [];
  #sourced = 0;

  load(path: string): void {
    const lines = readLines(path).values();
    for (const line of lines) locating(line.origin, () => this.#run(line, lines, path));
  }

  finish(): CommandFiles {
    if (this.#definitions.isRenumbered) this.#warnings.push("the tracepoints after a deleted one are numbered anew");
    const specs = this.#definitions.specs(this.#defaultCollect);
    return { specs, stateVariables: this.#stateVariables, options: this.#options, warnings: this.#warnings };
  }

  #run(line: CommandLine, following: Iterator<CommandLine>, path: string): void {
    const { word, rest, origin } = line;
    const definitions = this.#definitions;
    const command = unabbreviated(word, COMMANDS);
    switch (command) {
      case "trace":
      case "tp":
      case "ftrace":
        return this.#define(rest, origin, { collect: [] });
      case "dprintf": {
        const [where, printed = ""] = cutAt(rest, /,/);
        return this.#define(where, origin, printedBy(printed, origin));
      }
      case "actions":
      case "commands": {
        const chosen = definitions.select(rest, "last");
        const actions = readActions(line, following);
        return chosen.forEach((definition) => (definition.actions = actions));
      }
      case "condition": {
        const [which, test] = firstWord(rest.replace(/^-force\s+/, ""));
        if (!which) throw errors.expected("a tracepoint's number", "");
        const condition = test ? gdbExpression(test, origin) : undefined;
        return definitions.select(which, "last").forEach((definition) => (definition.condition = condition));
      }
      case "passcount": {
        const [count, which] = firstWord(rest);
        const passCount = definitions.number(count);
        return definitions.select(which, "last").forEach((definition) => (definition.passCount = passCount));
      }
      case "enable":
      case "disable":
        if (/^\S+\.\d+$/.test(rest))
          return void this.#warnings.push(`${origin}: GDB numbers a tracepoint's sites its own way, so all are traced`);
        return definitions.select(numberList(rest), "all").forEach((it) => (it.isDisabled = command === "disable"));
      case "delete":
        return this.#delete(line);
      case "tvariable":
        return this.#declare(rest);
      case "set":
        return this.#set(lineOf(rest, origin));
      case "source":
        if (++this.#sourced > MAX_SOURCED_FILES) throw errors.tooManySources(MAX_SOURCED_FILES);
        return this.load(existsSync(rest) ? rest : resolve(dirname(path), rest));
      case "ignore":
        return void this.#warnings.push(`${origin}: an ignore count has no effect on a tracepoint, as in GDB`);
      case "tstart":
        return;
      case undefined:
        if (unabbreviated(word, ACTIONS)) throw errors.outsideActions(word);
        throw errors.unknownCommand(word, COMMANDS.map(fullName));
    }
  }

  #define(where: string, origin: string, actions: Actions): void {
    const [place, test] = placeAndCondition(where);
    const location = gdbLocation(place);
    const condition = test === undefined ? undefined : gdbExpression(test, origin);
    this.#definitions.add({ origin, place, location, condition, actions, passCount: 0, isDisabled: false });
  }

  #delete({ rest: list, origin }: CommandLine): void {
    const { word, rest } = lineOf(list, origin);
    if (!unabbreviated(word, ["tv|ariable"])) return this.#definitions.delete(numberList(list));
    if (!rest) this.#stateVariables.clear();
    for (const name of rest.split(/\s+/)) this.#stateVariables.delete(name.replace(/^\$/, ""));
  }

  #declare(text: string): void {
    const [, name, value = "0"] = /^\$([A-Za-z_]\w*)\s*(?:=\s*(.*))?$/.exec(text) ?? [];
    if (name === undefined) throw errors.expected("`$NAME` or `$NAME = VALUE`", text);
    // gdbserver has this one built in, so `save tracepoints` lists it.
    if (name === TIMESTAMP) return;
    if (RESERVED_NAMES.includes(name)) throw errors.reservedName(name);
    this.#stateVariables.set(name, BigInt.asIntN(64, integerIn(value, "an integer")));
  }

  #set({ word, rest, origin }: CommandLine): void {
    const [, name, value] = /^(?:var(?:iable)?\s+)?(\$\w+)\s*=\s*(.*)$/.exec(`${word} ${rest}`.trim()) ?? [];
    if (name) return this.#definitions.remember(name, value!);
    switch (unabbreviated(word, SETTINGS)) {
      case "default-collect":
        return void (this.#defaultCollect = rest ? collectedBy(rest, origin) : []);
      case "trace-buffer-size":
        if (rest === "-1" || unabbreviated(rest, ["u|nlimited"])) delete this.#options.bufferSize;
        else this.#options.bufferSize = Math.max(LEAST_BUFFER_SIZE, countIn(rest, "a size in bytes, or `unlimited`"));
        return;
      case "circular-trace-buffer":
        return void (this.#options.circular = isOn(rest));
      case "breakpoint": {
        const [setting, state] = firstWord(rest);
        if (setting !== "pending") throw errors.unknownCommand(`set breakpoint ${setting}`, []);
        return void (this.#options.pending = isOn(state));
      }
      case "disconnected-tracing":
        if (isOn(rest)) this.#warnings.push(`${origin}: to leave a run going, add --background`);
        return;
      case "trace-user":
      case "trace-notes":
      case "trace-stop-notes":
        return void this.#warnings.push(`${origin}: a trace does not keep \`${word}\``);
      case undefined:
        if (!unabbreviated(word, TERMINAL_SETTINGS)) throw errors.unknownCommand(`set ${word}`, []);
    }
  }
}

/** Reads the files in order, as one session of GDB would. A mistake names its file and line. */
export function loadCommandFiles(paths: readonly string[]): CommandFiles {
  const reader = new CommandFileReader();
  for (const path of paths) reader.load(path);
  return reader.finish();
}
