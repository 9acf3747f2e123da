import { RESERVED_NAMES } from "../expression/builtins.js";
import { locating } from "../language/errors.js";
import { nodesOf } from "../language/syntax.js";
import type { TracepointSpec } from "../language/tracepoint.js";
import { errors } from "./errors.js";

/** Only these locations give them, so elsewhere they are free to be state variables. */
const GIVEN_NAMES: Partial<Record<TracepointSpec["location"]["kind"], readonly string[]>> = {
  function: ["running"],
  usdt: ["provider", "probe"],
  watch: ["old", "new"],
  signal: ["signal", "fault_address"],
  throw: ["type", "what", "rethrown", "index", "bound"],
  syscall: ["syscall_number"],
};

/** Throws for a `$name` that is not built in and that none of a run's tracepoints assigns: it would always be zero. */
export function checkStateVariables(specs: readonly TracepointSpec[], declared: Iterable<string> = []): void {
  const nodes = specs
    .flatMap(({ condition, collect = [], stepping }) => [
      ...(condition ? [condition] : []),
      ...collect,
      ...(stepping?.collect ?? []),
    ])
    .flatMap(({ tree, source, origin }) => nodesOf(tree).map((node) => ({ node, source, origin })));
  const assigned = nodes.flatMap(({ node }) =>
    (node.kind === "assign" || node.kind === "step") && node.target.kind === "dollar" ? [node.target.name] : [],
  );
  const given = specs.flatMap(({ location }) => GIVEN_NAMES[location.kind] ?? []);
  const known = [...assigned, ...declared, ...given, ...RESERVED_NAMES];
  for (const { node, source, origin } of nodes) {
    locating(origin, () => {
      if (node.kind === "dollar" && !known.includes(node.name))
        throw errors.neverAssigned(node.name, source, node.at, known);
    });
  }
}
