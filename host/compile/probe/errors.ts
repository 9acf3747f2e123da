import { TracepinError } from "../../model/error.js";
import { didYouMean } from "../expression/errors.js";
import { SourceError } from "../language/errors.js";
import type { Expression } from "../language/syntax.js";

export const errors = {
  noDebugInfo: ({ text, source, offset }: Expression, advice: readonly string[]): SourceError =>
    new SourceError(
      "debug-info",
      `\`${text}\` needs debug information, and this code has none`,
      source,
      offset,
      advice,
      text,
    ),
  undecidable: ({ source, offset }: Expression, why: string): SourceError =>
    new SourceError("expression", `the condition can never be decided here: ${why}`, source, offset, [
      "`tracepin scope` shows what is readable at each site",
    ]),
  snapshotTooLarge: (text: string, size: number, limit: number): TracepinError =>
    new TracepinError("expression", `a snapshot may hold ${limit} bytes, and \`${text}\` needs ${size}`, [
      "collect less, or lower the count after @",
    ]),
  programTooLarge: (text: string, limit: number): TracepinError =>
    new TracepinError("expression", `\`${text}\` takes more than ${limit} operations at each hit`, ["collect less"]),
  neverAssigned: (name: string, source: string, at: number, known: readonly string[]): SourceError =>
    new SourceError("expression", `\`$${name}\` is not built in, and no tracepoint assigns it`, source, at, [
      ...didYouMean(
        `$${name}`,
        known.map((other) => `$${other}`),
      ),
      `a state variable is made by assigning it, as in: collect $${name} += 1`,
    ]),
};
