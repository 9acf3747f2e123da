import { printLines } from "../../command/streams.js";
import { examineMachine } from "./doctor-checks.js";

const VERDICT_WIDTH = 8;

export async function run(): Promise<void> {
  for await (const { verdict, finding, mend } of examineMachine()) {
    await printLines([
      `${verdict.padEnd(VERDICT_WIDTH)}${finding}`,
      ...(mend ? [`${"".padEnd(VERDICT_WIDTH)}${mend}`] : []),
    ]);
    if (verdict === "missing") process.exitCode = 1;
  }
}
