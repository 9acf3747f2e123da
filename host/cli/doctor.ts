import { examineMachine } from "../target/doctor.js";
import { printLines } from "./streams.js";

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
