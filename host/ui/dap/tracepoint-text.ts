// The tracepoint that stands for an editor's breakpoint in a running process.

import { parseExpression, parseTracepoint, type TracepointSpec } from "../../compile/language/tracepoint.js";
import type { Requested } from "./breakpoints.js";
import { errors } from "./errors.js";

/** An editor shows variables, what they point to, and the callers, and cannot ask for them after the hit. */
const COLLECTED = {
  atLine: "$args, *$args, $locals, *$locals, $stack",
  atEntry: "$args, *$args, $stack",
};

/** `limit > 5` and `every == 2` are conditions on variables. */
const OPENS_WITH_CLAUSE = /^((if|collect)\b|printf\s*"|(every|limit)\s+\d)/;
const HIT_CONDITION = /^(==?|>=?|<=?|%)?\s*(\d{1,18})$/;

/** Texts at the even indexes, and between them the expressions that were in braces. */
export const partsOfMessage = (message: string): string[] => message.split(/\{\s*([^{}\s][^{}]*?)\s*\}/);

/** Counts in the program, so a hit that is passed over records nothing. */
function hitTest(hitCondition: string, counter: string): string {
  const [, operator = "==", digits] = HIT_CONDITION.exec(hitCondition) ?? [];
  const count = BigInt(digits ?? 0);
  if (digits === undefined || (operator === "%" && count === 0n)) throw errors.badHitCondition(hitCondition);
  return operator === "%" ? `++${counter} % ${count} == 0` : `++${counter} ${operator.replace(/^=$/, "==")} ${count}`;
}

function withTest({ text, condition }: TracepointSpec, test: string): string {
  if (!condition) return `${text} if ${test}`;
  const [before, after] = [text.slice(0, condition.offset), text.slice(condition.offset + condition.text.length)];
  return `${before}(${condition.text}) && ${test}${after}`;
}

function usualCollect({ location }: TracepointSpec): string | undefined {
  if (location.kind === "line") return COLLECTED.atLine;
  return location.kind === "function" && !location.returns ? COLLECTED.atEntry : undefined;
}

/**
 * The tracepoint, and then one to fall back on where the code has no debug information. `collect` is the launch
 * configuration's, which a breakpoint's own clauses and its log message override.
 */
export function tracepointsFor(request: Requested, location: string, collect: string | undefined): TracepointSpec[] {
  const [condition, hitCondition] = [request.condition?.trim(), request.hitCondition?.trim()];
  const clauses = !condition || OPENS_WITH_CLAUSE.test(condition) ? (condition ?? "") : `if ${condition}`;
  const typed = parseTracepoint(`${location} ${clauses}`.trim());
  const text = hitCondition ? withTest(typed, hitTest(hitCondition, `$hits_${request.id}`)) : typed.text;

  const logged = partsOfMessage(request.logMessage ?? "").filter((_, index) => index % 2 === 1);
  // Each by itself, so that none can pass for several expressions or for a clause.
  logged.forEach(parseExpression);
  if (logged.length > 0) return [parseTracepoint(`${text} collect ${[...new Set(logged)].join(", ")}`)];
  const list = typed.collect ? undefined : (collect ?? usualCollect(typed));
  return [...(list ? [`${text} collect ${list}`] : []), text].map(parseTracepoint);
}
