import { examineMachine } from "../target/doctor.js";
import { printLines } from "./streams.js";

export async function run(): Promise<void> {
  for await (const { verdict, finding, mend } of examineMachine()) {
    await printLines([`${verdict.padEnd(8)}${finding}`, ...(mend ? [`${"".padEnd(8)}${mend}`] : [])]);
    if (verdict === "missing") process.exitCode = 1;
  }
}
