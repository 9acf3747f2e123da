// The statements that print, or that act on an aggregation or on the run.

import { type Aggregation, Histogram, type JoinedRow } from "./aggregations.js";
import type { Context } from "./context.js";
import { errors, faults } from "./errors.js";
import { type Conversion, converterOf, fieldOf, parseFormat } from "./formats.js";
import { bytesAt } from "./memory.js";
import { parseOption } from "./options.js";
import { histogramText, memoryText, tracedText } from "./output.js";
import { stringOfValue, SUBROUTINES } from "./subroutines.js";
import type { DNode, NodeOf, Position } from "./syntax.js";
import { constantString, integerRun, plainRun, requireOperands, type Eval, type Typed } from "./typed.js";
import { CHAR, isText, LONG } from "./types.js";

// prettier-ignore
export const ACTION_NAMES = [
  "trace", "print", "tracemem", "printf", "printa", "trunc", "clear", "normalize", "denormalize", "setopt", "exit",
] as const;

export type ActionName = (typeof ACTION_NAMES)[number];

// prettier-ignore
const DESTRUCTIVE = [
  "system", "stop", "raise", "copyout", "copyoutstr", "breakpoint", "panic", "chill", "freopen", "pidresume",
];
const SPECULATIVE = ["speculation", "speculate", "commit", "discard"];
/** Each of these actions has a twin for the process, with `u` in front. */
const KERNEL_TWINS = ["stack", "func", "sym", "mod"];
const KERNEL = /^(mutex_|rw_|msg(d?)size$|progenyof$|getf$|getm(aj|in)or$|ddi_pathname$)/;

export function refuseUnsupportedAction(name: string, at: Position): void {
  if (DESTRUCTIVE.includes(name)) throw errors.destructive(at, name);
  if (SPECULATIVE.includes(name)) throw errors.unsupported(at, name, "keep what may be wanted in self-> variables");
  if (KERNEL_TWINS.includes(name)) throw errors.kernelData(at, name, `u${name} is that of the process`);
  if (KERNEL.test(name)) throw errors.kernelData(at, name);
}

type Call = NodeOf<"call">;
type Action = (call: Call, context: Context) => Eval<void>;

const STATUS_BITS = 8;

/** An array of characters prints as a string. */
function printable(context: Context, node: DNode): Typed {
  const typed = context.check(node);
  const { type } = typed;
  if (type.kind === "void" || type.kind === "struct")
    throw errors.wrongType(node.at, "a number or a string", type.name);
  return type.kind === "array" && type.target.name === CHAR.name ? stringOfValue(context, typed) : typed;
}

export function traced(context: Context, typed: Typed): Eval<void> {
  const { output, options } = context.shared;
  const run = plainRun(typed);
  return (hit) => output.record(tracedText(run(hit), typed.type, options));
}

const trace: Action = (call, context) => {
  requireOperands(call, 1);
  return traced(context, printable(context, call.operands[0]!));
};

const tracemem: Action = (call, context) => {
  requireOperands(call, 2, 3);
  const [address, size, shown] = call.operands.map((it) => context.check(it));
  const [read, most] = [bytesAt(context, address!, size!), shown && integerRun(shown)];
  return (hit) =>
    context.shared.output.record(memoryText(read(hit).bytes.subarray(0, Number(most?.(hit) ?? 0) || undefined)));
};

function printedOperand(context: Context, { letter }: Conversion, node: DNode): Typed {
  const typed = printable(context, node);
  if (letter === "A" && !isText(typed.type)) return SUBROUTINES.get("uaddr")!.check(context, [typed], node.at);
  return letter === "s" && typed.type.kind === "pointer" ? stringOfValue(context, typed) : typed;
}

const printf: Action = (call, context) => {
  requireOperands(call, 1, Infinity);
  const [format, ...operands] = call.operands as [DNode, ...DNode[]];
  const next = ({ text }: Conversion): DNode => {
    if (operands.length === 0) throw errors.badFormat(format.at, `has no argument for \`${text}\``);
    return operands.shift()!;
  };
  const parts = parseFormat(constantString(context.check(format)), format.at).map((part): Eval<string> => {
    if (typeof part === "string") return () => part;
    if (part.isResult) throw errors.badFormat(format.at, `has \`${part.text}\`, which only printa takes`);
    const stars = [part.width, part.precision].flatMap((it) =>
      it === "*" ? [integerRun(context.check(next(part)))] : [],
    );
    const operand = printedOperand(context, part, next(part));
    const run = operand.make();
    const convert = converterOf(part, operand.type, operand.at, operand.constant !== undefined);
    const fixed = stars.length === 0 ? fieldOf(part, () => 0) : undefined;
    return (hit) => {
      let star = 0;
      const field = fixed ?? fieldOf(part, () => Number(stars[star++]!(hit)));
      return convert(run(hit), field);
    };
  });
  if (operands[0]) throw errors.badFormat(operands[0].at, "has no conversion for this argument");
  const { output } = context.shared;
  return (hit) => output.record(parts.reduce((text, part) => text + part(hit), ""));
};

function aggregationIn({ shared }: Context, node: DNode): Aggregation {
  if (node.kind !== "aggregation" || node.keys.length > 0) throw errors.notAnAggregation(node.at);
  const aggregation = shared.aggregations.get(node.name);
  const names = [...shared.aggregations.keys()].map((name) => `@${name}`);
  if (!aggregation?.signature) throw errors.unknownName(node.at, `@${node.name}`, names);
  return aggregation;
}

/** Conversions take the keys in turn, and those with `@` the aggregations. The last aggregation may be used again. */
function rowFormat(format: Typed, aggregations: readonly Aggregation[]): (row: JoinedRow) => string {
  const { at } = format;
  const { keyTypes } = aggregations[0]!.signature!;
  let [keys, results] = [0, 0];
  const nextKey = ({ text }: Conversion): number => {
    if (keys === keyTypes.length) throw errors.badFormat(at, `has no key for \`${text}\`; the value takes \`%@d\``);
    return keys++;
  };
  const parts = parseFormat(constantString(format), at).map((part): ((row: JoinedRow) => string) => {
    if (typeof part === "string") return () => part;
    if (part.width === "*" || part.precision === "*") throw errors.badFormat(at, "of printa cannot have `*`");
    const field = fieldOf(part, () => 0);
    const index = part.isResult ? Math.min(results++, aggregations.length - 1) : nextKey(part);
    const convert = converterOf(part, part.isResult ? LONG : keyTypes[index]!, at);
    if (!part.isResult) return (row) => convert(row.keys[index]!, field);
    return ({ values }) => {
      const [value, { normal }] = [values[index]!, aggregations[index]!];
      return value instanceof Histogram ? histogramText(value, normal) : convert(value.result(normal), field);
    };
  });
  return (row) => parts.map((part) => part(row)).join("");
}

const printa: Action = (call, context) => {
  const hasFormat = call.operands[0]?.kind !== "aggregation";
  requireOperands(call, hasFormat ? 2 : 1, Infinity);
  const nodes = call.operands.slice(hasFormat ? 1 : 0);
  const aggregations = nodes.map((node) => aggregationIn(context, node));
  const shapes = aggregations.map((it) => it.signature!.keyTypes.map(isText).join());
  const odd = shapes.findIndex((shape) => shape !== shapes[0]);
  if (odd >= 0) throw errors.otherKeys(nodes[odd]!.at);
  const format = hasFormat ? rowFormat(context.check(call.operands[0]!), aggregations) : undefined;
  return () => {
    context.shared.output.printRows(aggregations, format);
    for (const it of aggregations) it.wasPrinted ||= it.rows.size > 0;
  };
};

/** With `least` of 1, the number may be left out. */
function onAggregation(least: number, most: number, act: (aggregation: Aggregation, number: bigint) => void): Action {
  return (call, context) => {
    requireOperands(call, least, most);
    const aggregation = aggregationIn(context, call.operands[0]!);
    const number = call.operands[1] && integerRun(context.check(call.operands[1]));
    return (hit) => {
      act(aggregation, number?.(hit) ?? 0n);
      context.shared.output.record();
    };
  };
}

const setopt: Action = (call, context) => {
  requireOperands(call, 1, 2);
  const change = parseOption(call.operands.map((it) => constantString(context.check(it))).join("="), call.at);
  return () => void Object.assign(context.shared.options, change);
};

const exit: Action = (call, context) => {
  requireOperands(call, 1);
  const { shared } = context;
  const status = integerRun(context.check(call.operands[0]!));
  return (hit) => {
    shared.status = Number(BigInt.asUintN(STATUS_BITS, status(hit)));
    shared.output.record();
  };
};

export const ACTIONS: Record<ActionName, Action> = {
  trace,
  print: trace,
  tracemem,
  printf,
  printa,
  trunc: onAggregation(1, 2, (aggregation, kept) => aggregation.truncate(Number(kept))),
  clear: onAggregation(1, 1, (aggregation) => aggregation.clear()),
  normalize: onAggregation(2, 2, (aggregation, normal) => {
    if (normal === 0n) throw faults.divideByZero();
    aggregation.normal = normal;
  }),
  denormalize: onAggregation(1, 1, (aggregation) => (aggregation.normal = 1n)),
  setopt,
  exit,
};
