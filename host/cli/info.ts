import { type ReaderFlags, withTrace } from "./reading.js";
import { describeRun } from "./run-words.js";
import { printJson, printLines } from "./streams.js";

export async function run(path: string, flags: ReaderFlags & { readonly json?: boolean }): Promise<void> {
  await withTrace(
    path,
    (file) => (flags.json ? printJson([file.info()]) : printLines(describeRun(file.info()))),
    flags,
  );
}
