// lcov's tracefile, as geninfo(1) describes it. Every count is 0 or 1.
// It has no escapes of its own, and may go to a terminal, so names are spelt as they are for one.

import { groupBy } from "../../model/memo.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { type FileTally, sharesOf, type TalliedFunction, type Tally } from "./tally.js";

/** Readers end a name at a comma, and take two functions of one name for one. */
function withFitNames(functions: readonly TalliedFunction[]): TalliedFunction[] {
  const namesakes = groupBy(functions, ({ name }) => name);
  return functions.map(({ name, line, hasRun }) => {
    const unique = name !== "" && namesakes.get(name)!.length === 1 ? name : `${name}:${line}`;
    return { name: forTerminal(unique).replaceAll(",", ";"), line, hasRun };
  });
}

function recordOf(path: string, file: FileTally): string[] {
  const functions = withFitNames([...file.functions.values()]).sort((a, b) => a.line - b.line);
  const lines = [...file.lines].sort(([a], [b]) => a - b);
  const shares = sharesOf([file]);
  return [
    "TN:",
    `SF:${forTerminal(path)}`,
    ...functions.map(({ name, line }) => `FN:${line},${name}`),
    ...functions.map(({ name, hasRun }) => `FNDA:${Number(hasRun)},${name}`),
    `FNF:${shares.functions.all}`,
    `FNH:${shares.functions.ran}`,
    ...lines.map(([line, hasRun]) => `DA:${line},${Number(hasRun)}`),
    `LF:${shares.lines.all}`,
    `LH:${shares.lines.ran}`,
    "end_of_record",
  ];
}

/** A piece for each source file. */
export function* lcovOf(tally: Tally): Generator<string> {
  for (const [path, file] of tally.files) yield `${recordOf(path, file).join("\n")}\n`;
}
