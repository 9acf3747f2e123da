import { describeSite } from "../../command/run-words.js";
import { printJson, printLines } from "../../command/streams.js";
import { type SiteDescription, describeSites } from "../../compile/describe-sites.js";
import { parseLocation } from "../../compile/language/tracepoint.js";
import { usage } from "../../model/error.js";
import { splitOperands, type SubjectFlags, withSubject } from "./subject.js";

function* describe(sites: Iterable<SiteDescription>): Generator<string> {
  for (const site of sites) {
    yield describeSite(site);
    for (const warning of site.warnings ?? []) yield `  warning: ${warning}`;
    for (const { name, type, readable, why } of site.variables)
      yield `  ${name}: ${type}${readable ? "" : ` <${why}>`}`;
    for (const line of site.advice ?? []) yield `  ${line}`;
  }
}

export async function run(operands: readonly string[], flags: SubjectFlags): Promise<void> {
  const [file, operand] = splitOperands(operands, flags);
  if (operand === undefined) throw usage("name a location, such as a function or FILE:LINE");
  const location = parseLocation(operand);
  await withSubject(file, flags, (program) => {
    const sites = describeSites(program, location);
    return flags.json ? printJson(sites) : printLines(describe(sites));
  });
}
