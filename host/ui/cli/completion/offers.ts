// What may stand at the cursor. It follows from the commands' definitions: their flags, their choices, and what their
// values are called, so that `<file>` is a file in any command.

import type { Argument, Command, Option } from "commander";
import { print } from "../../../command/streams.js";
import { shellWords } from "../../../compile/language/splitting.js";
import { listProcesses, readCommand, readLink, readStatus } from "../../../system/proc.js";
import { forTerminal } from "../../../trace/values/terminal.js";

/** Of a command line that is still being typed. Nothing in it is expanded or run. */
export function wordsOf(line: string): string[] {
  return shellWords(line.replaceAll("\\\n", ""));
}

/** What the words after a command's name have said so far. */
interface SaidSoFar {
  readonly values: readonly { readonly option: Option; readonly value: string }[];
  readonly operands: readonly string[];
  /** The words after `--`, once that has been seen. */
  readonly launched?: readonly string[];
  /** The option that the next word belongs to. */
  readonly awaiting?: Option;
}

/** The option that a word such as `--output=x`, `-p812` or `-qn` gives a value to, and that value if it is there. */
function optionIn(command: Command, word: string): { option: Option; value?: string } | undefined {
  const taking = (flag: string): Option | undefined =>
    command.options.find(({ long, short, required }) => required && (long === flag || short === flag));
  if (word.startsWith("--")) {
    const [flag, value] = word.split(/=(.*)/s);
    const option = taking(flag!);
    return option && { option, value };
  }
  for (let at = 1; word.startsWith("-") && at < word.length; at++) {
    const option = taking(`-${word[at]}`);
    if (option) return { option, value: word.slice(at + 1) || undefined };
  }
  return undefined;
}

function read(command: Command, words: readonly string[]): SaidSoFar {
  const values: SaidSoFar["values"][number][] = [];
  const operands: string[] = [];
  for (let at = 0; at < words.length; at++) {
    const word = words[at]!;
    if (word === "--") return { values, operands, launched: words.slice(at + 1) };
    const { option, value = option && words[++at] } = optionIn(command, word) ?? {};
    if (option && value === undefined) return { values, operands, awaiting: option };
    if (option) values.push({ option, value: value! });
    else if (!/^-./.test(word)) operands.push(word);
  }
  return { values, operands };
}

const LONGEST_DESCRIPTION = 60;

/** Ids once a digit is typed, and names otherwise. A process whose executable is hidden cannot be traced. */
function processesFor(typed: string): Candidate[] {
  const pids = listProcesses().filter((pid) => pid !== process.pid && readLink(pid, "exe") !== undefined);
  const nameOf = (pid: number): string => readStatus(pid)?.get("Name") ?? "";
  const byId = (pid: number): Candidate => {
    return { word: String(pid), description: readCommand(pid).join(" ").slice(0, LONGEST_DESCRIPTION) };
  };
  if (/^\d+$/.test(typed)) return pids.map(byId);
  return [...new Set(pids.map(nameOf))].map((word) => ({ word }));
}

interface Candidate {
  readonly word: string;
  readonly description?: string;
}

/** Files and programs are left to the shell, which does those best. */
type Offer = { readonly kind: "files" | "directories" | "programs" } | { readonly kind: "words"; words: Candidate[] };

type Slot = Pick<Argument, "argChoices"> & { readonly name: string };

const CTL_ACTIONS = ["status", "add", "enable", "disable", "delete", "save", "stop"];
const CTL_OPERANDS: Partial<Record<string, string>> = { add: "tracepoint", save: "file" };
const EVENT_SLOTS = ["stat events", "profile name"];

const words = (candidates: Candidate[]): Offer => ({ kind: "words", words: candidates });
const plainWords = (list: readonly string[]): Offer => words(list.map((word) => ({ word })));
const slotOf = ({ flags, argChoices }: Option): Slot => ({ name: /<(.*)>/.exec(flags)![1]!, argChoices });
const processIn = ({ values }: SaidSoFar): string | undefined =>
  values.find(({ option }) => option.long === "--process")?.value;
const takesProgramFirst = (command: Command): boolean => ["list", "scope"].includes(command.name());

function operandSlot(command: Command, before: SaidSoFar, whole: SaidSoFar): Slot | undefined {
  const { operands, launched } = before;
  if (launched) return { name: launched.length === 0 ? "program" : "file" };
  if (takesProgramFirst(command)) {
    const name = ["program", "location"][operands.length + Number(processIn(whole) !== undefined)];
    return name === undefined ? undefined : { name };
  }
  if (command.name() === "ctl") {
    if (operands.length === 0) return { name: "action", argChoices: CTL_ACTIONS };
    return { name: (operands.length === 1 && CTL_OPERANDS[operands[0]!]) || "" };
  }
  const all = command.registeredArguments;
  const argument = all[operands.length] ?? all.find(({ variadic }) => variadic);
  // A program is offered after `--`, where its own flags are safe.
  return argument && argument.name() !== "program"
    ? { name: argument.name(), argChoices: argument.argChoices }
    : undefined;
}

async function fill({ name, argChoices }: Slot, typed: string, command: Command, whole: SaidSoFar): Promise<Offer> {
  if (argChoices) return plainWords(argChoices);
  if (/file|path|^new$/.test(name)) return { kind: "files" };
  if (name === "dir") return { kind: "directories" };
  if (name === "program") return { kind: "programs" };
  if (name === "pid|name") return words(processesFor(typed));
  if (EVENT_SLOTS.includes(`${command.name()} ${name}`)) {
    // `stat` takes a list with commas between, and can count more than `profile` can sample by.
    if (name !== "events")
      return plainWords((await import("../../../system/perf/events.js")).NAMED_EVENTS.map((it) => it.name));
    const { EVERY_EVENT } = await import("../../../tools/stat/measures.js");
    return plainWords(EVERY_EVENT.map((it) => typed.slice(0, typed.lastIndexOf(",") + 1) + it.name));
  }
  if (!["tracepoint", "call", "location"].includes(name)) return words([]);
  const file = takesProgramFirst(command) ? whole.operands[0] : whole.launched?.[0];
  const { locationsFor } = await import("./locations.js");
  return plainWords(await locationsFor(typed, processIn(whole), file));
}

function flagsOf(command: Command): Candidate[] {
  return command
    .createHelp()
    .visibleOptions(command)
    .flatMap(({ short, long, description }) => [short, long].flatMap((word) => (word ? [{ word, description }] : [])));
}

function commandsOf(tracepin: Command): Candidate[] {
  const commands = tracepin.createHelp().visibleCommands(tracepin);
  return commands.map((command) => ({ word: command.name(), description: command.description() }));
}

async function offerIn(command: Command, earlier: string[], typed: string, later: string[]): Promise<Offer> {
  const before = read(command, earlier);
  // The process or the program often comes after the tracepoint that is being typed.
  const whole = read(command, [...earlier, typed, ...later]);
  if (before.awaiting) return fill(slotOf(before.awaiting), typed, command, whole);
  if (before.launched || !typed.startsWith("-")) {
    const slot = operandSlot(command, before, whole);
    return slot ? fill(slot, typed, command, whole) : words(flagsOf(command));
  }
  const { option, value } = optionIn(command, typed) ?? {};
  if (!option || value === undefined) return words(flagsOf(command));
  const flag = typed.slice(0, typed.length - value.length);
  const offer = await fill(slotOf(option), value, command, whole);
  return offer.kind === "words" ? words(offer.words.map((it) => ({ ...it, word: flag + it.word }))) : offer;
}

/** `before` and `after` are the line on each side of the cursor. `typed` is the word so far, without its quoting. */
export async function offerAt(tracepin: Command, before: string, after: string): Promise<Offer & { typed: string }> {
  // A dot at the cursor makes the word being typed the last word, even where that word is empty.
  const [, ...earlier] = wordsOf(`${before}.`);
  const typed = earlier.pop()?.slice(0, -1) ?? "";
  const beyond = wordsOf(`${before}.${after}`).slice(earlier.length + 2);
  // A quote that is not closed yet takes in all that follows.
  const later = beyond.length > 0 ? beyond : wordsOf(after.replace(/^\S*/, ""));
  const [name, ...rest] = earlier;
  const command = tracepin.commands.find((it) => it.name() === name);
  if (command) return { typed, ...(await offerIn(command, rest, typed, later)) };
  if (name !== undefined && earlier.join() !== "help") return { typed, ...words([]) };
  return { typed, ...words(typed.startsWith("-") ? flagsOf(tracepin) : commandsOf(tracepin)) };
}

// Answers the scripts of completion/. The first line is the kind of thing that may stand at the cursor, a tab, and the
// word so far. For `words`, each further line is one of them, and may have a tab and a description.

/** Anybody can name a process or a function, and the word goes onto a command line, perhaps inside quotes. */
const isPlain = (word: string): boolean => forTerminal(word) === word && !/^$|[\t\n'"`$\\]/.test(word);

function lineOf({ word, description }: Candidate): string {
  return description ? `${word}\t${forTerminal(description.replace(/\s/g, " "))}` : word;
}

export async function run(before: string, after: string, _flags: object, command: Command): Promise<void> {
  const { typed, ...offer } = await offerAt(command.parent!, before, after);
  const words = offer.kind === "words" ? offer.words.filter(({ word }) => word.startsWith(typed) && isPlain(word)) : [];
  await print([`${offer.kind}\t${typed.replace(/[\t\n]/g, " ")}`, ...new Set(words.map(lineOf))], String);
}
