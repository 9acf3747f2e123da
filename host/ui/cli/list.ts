import { withProgressLine } from "../../command/progress-line.js";
import { printJson, printLines, warn } from "../../command/streams.js";
import { type Listed, listMatching } from "../../compile/sites/listing.js";
import { count } from "../../model/words.js";
import { splitOperands, type SubjectFlags, withSubject } from "./subject.js";

/** One line, which holds the location that would trace the item. */
function describe(item: Listed, hasLibraries: boolean): string {
  if (item.kind === "syscall")
    return `syscall:${item.name}(${item.parameters.join(", ")})  ${count(item.sites, "site")}`;
  const module = hasLibraries ? `${item.module}!` : "";
  switch (item.kind) {
    case "function":
      return `${item.address}  ${module}${item.function}${item.file === null ? "" : `  ${item.file}:${item.line}`}`;
    case "usdt":
      return `${item.address}  usdt:${module}${item.provider}:${item.name}(${item.arguments.join(", ")})`;
    case "plt":
      return `${item.address}  plt:${module}${item.function}`;
  }
}

export async function run(operands: readonly string[], flags: SubjectFlags): Promise<void> {
  const [file, pattern = "*"] = splitOperands(operands, flags);
  await withSubject(file, flags, async (program) => {
    const items = await withProgressLine(() => listMatching(program, pattern));
    if (items.length === 0) warn(`nothing matches \`${pattern}\``);
    if (flags.json) return printJson(items);
    await printLines(items.map((item) => describe(item, program.modules.length > 1)));
  });
}
