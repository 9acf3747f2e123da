import type { Catalogue } from "../trace/catalogue.js";
import { warn } from "./streams.js";

/** Says what the run itself left out of a trace, since counts and totals that are made from it fall short by that. */
export function warnOfLosses(name: string, { catalogue }: { readonly catalogue: Catalogue }): void {
  const { lost, isSampledDown } = catalogue;
  if (lost > 0) warn(`${name}: the run lost ${lost} of its snapshots; \`tracepin info\` says whose`);
  if (isSampledDown)
    warn(`${name}: --max-overhead kept only a sample, so counts and totals fall short; \`tracepin info\` says how far`);
}
