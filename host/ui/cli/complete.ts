// Answers the scripts of completion/. The first line is the kind of thing that may stand at the cursor, a tab, and the
// word so far. For `words`, each further line is one of them, and may have a tab and a description.

import type { Command } from "commander";
import { print } from "../../command/streams.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { type Candidate, offerAt } from "./completion/offers.js";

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
