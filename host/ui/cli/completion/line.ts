// Reads a command line that is still being typed. Nothing in it is expanded or run.

import type { Command, Option } from "commander";
import { shellWords } from "../../../compile/language/splitting.js";

export function wordsOf(line: string): string[] {
  return shellWords(line.replaceAll("\\\n", ""));
}

/** What the words after a command's name have said so far. */
export interface Reading {
  readonly values: readonly { readonly option: Option; readonly value: string }[];
  readonly operands: readonly string[];
  /** The words after `--`, once that has been seen. */
  readonly launched?: readonly string[];
  /** The option that the next word belongs to. */
  readonly awaiting?: Option;
}

/** The option that a word such as `--output=x`, `-p812` or `-qn` gives a value to, and that value if it is there. */
export function optionIn(command: Command, word: string): { option: Option; value?: string } | undefined {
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

export function read(command: Command, words: readonly string[]): Reading {
  const values: Reading["values"][number][] = [];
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
