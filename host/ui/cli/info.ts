import { describeRun } from "../../command/run-words.js";
import { printJson, printLines } from "../../command/streams.js";
import { type ReaderFlags, withTrace } from "./open-trace.js";

export async function run(path: string, flags: ReaderFlags & { readonly json?: boolean }): Promise<void> {
  await withTrace(path, flags, (file) => {
    file.check();
    return flags.json ? printJson([file.info()]) : printLines(describeRun(file.info()));
  });
}
