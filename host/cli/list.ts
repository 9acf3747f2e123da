import { hex } from "../model/address.js";
import { printJson, printLines, warn } from "./streams.js";
import { splitOperands, type SubjectFlags, withProgram } from "./subject.js";

export async function run(operands: readonly string[], flags: SubjectFlags): Promise<void> {
  const { subject, operand: pattern } = splitOperands(operands, flags);
  await withProgram(subject, flags, async (program) => {
    const functions = program.functions(pattern).map(({ name, module, address, size, file = null, line = null }) => {
      return { kind: "function", function: name, module, address: hex(address), size, file, line };
    });
    if (functions.length === 0) warn(`no function matches \`${pattern ?? "*"}\``);
    if (flags.json) return printJson(functions);
    const prefix = (module: string): string => (program.modules.length > 1 ? `${module}!` : "");
    await printLines(
      functions.map(
        (it) => `${it.address}  ${prefix(it.module)}${it.function}${it.file === null ? "" : `  ${it.file}:${it.line}`}`,
      ),
    );
  });
}
