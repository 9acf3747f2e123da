// The statements that print, or that act on an aggregation or on the run.

import { LONG, WORD_BITS } from "../../compile/expression/types.js";
import { TracepinError } from "../../model/error.js";
import { linkedType, type Type } from "../../model/type.js";
import { viewOf } from "../../model/view.js";
import type { ConversionSpec } from "../../trace/values/printf.js";
import { type Aggregation, Histogram, type JoinedRow } from "./aggregations.js";
import type { Context } from "./context.js";
import { errors, Fault, faults } from "./errors.js";
import { type Conversion, converterOf, fieldOf, parseFormat, wantsText } from "./formats.js";
import type { DHit } from "./hit.js";
import { isLocal, type Operand } from "./instructions.js";
import { withBytes } from "./memory.js";
import { parseOption } from "./options.js";
import { histogramText, memoryText, tracedText } from "./output.js";
import { closing } from "./speculation.js";
import { SUBROUTINES } from "./subroutines.js";
import type { DNode, NodeOf, Position } from "./syntax.js";
import { isString, plainNumber, plainOf, printedType, textAt, textOf } from "./texts.js";
import { constantString, isUnknown, requireNumber, requireOperands, type Typed } from "./typed.js";
import { isCompound, isText, STRING, UNKNOWN } from "./types.js";
import { asInteger, type DValue } from "./values.js";

// prettier-ignore
export const ACTION_NAMES = [
  "trace", "print", "tracemem", "printf", "printa", "trunc", "clear", "normalize", "denormalize", "setopt", "exit",
  "commit", "discard",
] as const;

export type ActionName = (typeof ACTION_NAMES)[number];

// prettier-ignore
const DESTRUCTIVE = [
  "system", "stop", "raise", "copyout", "copyoutstr", "breakpoint", "panic", "chill", "freopen", "pidresume",
];
/** Each of these actions has a twin for the process, with `u` in front. */
const KERNEL_TWINS = ["stack", "func", "sym", "mod"];
const KERNEL = /^(mutex_|rw_|msg(d?)size$|progenyof$|getf$|getm(aj|in)or$|ddi_pathname$)/;

export function refuseUnsupportedAction(name: string, at: Position): void {
  if (DESTRUCTIVE.includes(name)) throw errors.destructive(at, name);
  if (KERNEL_TWINS.includes(name)) throw errors.kernelData(at, name, `u${name} is that of the process`);
  if (KERNEL.test(name)) throw errors.kernelData(at, name);
}

type Call = NodeOf<"call">;
type Action = (call: Call, context: Context) => void;

const STATUS_BITS = 8;

export function traced(context: Context, typed: Typed): void {
  const { output, options } = context.shared;
  const type = printedType(typed);
  context.act([plainOf(context, typed)], (_, value: DValue) => output.record(tracedText(value, type, options)));
}

const trace: Action = (call, context) => {
  requireOperands(call, 1);
  traced(context, context.check(call.operands[0]!));
};

const tracemem: Action = (call, context) => {
  requireOperands(call, 2, 3);
  const [address, size, ...others] = call.operands.map((it) => context.long(context.check(it)));
  withBytes(context, { address: address!, size: size!, others, nature: "acting" }, (_, { bytes }, shown) =>
    context.shared.output.record(memoryText(bytes.subarray(0, Number(shown ?? 0) || undefined))),
  );
};

/** What a conversion is given, and the type by which it is checked. */
function printedOperand(context: Context, conversion: Conversion, given: Typed): [Operand, Type] {
  const isAddress = conversion.letter === "A" && !isText(given.type);
  const typed = isAddress ? SUBROUTINES.get("uaddr")!.check(context, [given], given.at) : given;
  const { type } = typed;
  if (isText(type)) return [typed.text!, type];
  if (!wantsText(conversion)) {
    const number = requireNumber(typed);
    if (number.type.kind === "float" && !"eEfgG".includes(conversion.letter)) throw errors.floatAsInteger(typed.at);
    return [plainNumber(context, number), number.type];
  }
  const mayPointToText = type.kind === "pointer" && !isCompound(linkedType(type.target));
  if (isString(typed) || mayPointToText || isUnknown(typed)) return [textAt(context, typed), STRING];
  // An optional or a duration may hold a number.
  if (isCompound(type) && viewOf(type))
    return [context.compute([plainOf(context, typed)], String, { givesText: true }), STRING];
  return [plainOf(context, typed), type.kind === "enum" || isCompound(type) ? UNKNOWN : type];
}

const printf: Action = (call, context) => {
  requireOperands(call, 1, Infinity);
  const [format, ...nodes] = call.operands as [DNode, ...DNode[]];
  const operands: Operand[] = [];
  let hasStars = false;
  const next = ({ text }: Conversion): Typed => {
    if (nodes.length === 0) throw errors.badFormat(format.at, `has no argument for \`${text}\``);
    return context.check(nodes.shift()!);
  };
  const parts = parseFormat(constantString(context.check(format)), format.at).map(
    (part): ((values: DValue[]) => string) => {
      if (typeof part === "string") return () => part;
      if (part.isResult) throw errors.badFormat(format.at, `has \`${part.text}\`, which only printa takes`);
      const firstStar = operands.length;
      for (const size of [part.width, part.precision]) if (size === "*") operands.push(context.long(next(part)));
      const index = operands.length;
      const given = next(part);
      const [operand, type] = printedOperand(context, part, given);
      operands.push(operand);
      hasStars ||= index > firstStar;
      const convert = converterOf(part, type, given.at, typeof operand !== "object");
      const fixed = index === firstStar ? fieldOf(part, () => 0) : undefined;
      return (values) => {
        let star = firstStar;
        return convert(
          values[index]!,
          fixed ?? fieldOf(part, () => Number(BigInt.asIntN(WORD_BITS, values[star++] as bigint))),
        );
      };
    },
  );
  if (nodes[0]) throw errors.badFormat(nodes[0].at, "has no conversion for this argument");
  const { output } = context.shared;
  context.act(
    operands,
    (_, ...values: DValue[]) => output.record(parts.reduce((text, part) => text + part(values), "")),
    hasStars,
  );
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
    const stars = [part.width, part.precision].flatMap((size) => (size === "*" ? [nextKey(part)] : []));
    const fieldFor = ({ keys }: JoinedRow): ConversionSpec => {
      let star = 0;
      return fieldOf(part, () => Number(asInteger(keys[stars[star++]!]!)));
    };
    const index = part.isResult ? Math.min(results++, aggregations.length - 1) : nextKey(part);
    const convert = converterOf(part, part.isResult ? LONG : keyTypes[index]!, at);
    if (!part.isResult) return (row) => convert(row.keys[index]!, fieldFor(row));
    return (row) => {
      const [value, { normal }] = [row.values[index]!, aggregations[index]!];
      return value instanceof Histogram ? histogramText(value, normal) : convert(value.result(normal), fieldFor(row));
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
  const print = (): void => {
    context.shared.output.printRows(aggregations, format);
    for (const it of aggregations) it.wasPrinted ||= it.rows.size > 0;
  };
  context.act([], print, hasFormat);
};

/** With `least` of 1, the number may be left out. */
function onAggregation(least: number, most: number, act: (aggregation: Aggregation, number: bigint) => void): Action {
  return (call, context) => {
    requireOperands(call, least, most);
    const aggregation = aggregationIn(context, call.operands[0]!);
    const number = call.operands[1] ? context.long(context.check(call.operands[1])) : 0n;
    const run = (_: DHit, word: bigint): void => {
      act(aggregation, BigInt.asIntN(WORD_BITS, word));
      context.shared.output.record();
    };
    context.act([number], run, true);
  };
}

const setopt: Action = (call, context) => {
  requireOperands(call, 1, 2);
  const texts = call.operands.map((it) => textOf(context, context.check(it)));
  const isConstant = !texts.some(isLocal);
  if (isConstant) parseOption((texts as string[]).join("="), call.at);
  const run = (_: DHit, ...values: string[]): void => {
    try {
      Object.assign(context.shared.options, parseOption(values.join("=")));
    } catch (error) {
      throw error instanceof TracepinError ? new Fault(error.message) : error;
    }
  };
  context.act(texts, run, !isConstant);
};

const exit: Action = (call, context) => {
  requireOperands(call, 1);
  const { shared } = context;
  context.act([context.long(context.check(call.operands[0]!))], (_, status: bigint) => {
    shared.status = Number(BigInt.asUintN(STATUS_BITS, status));
    shared.output.record();
  });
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
  commit: closing(true),
  discard: closing(false),
};
