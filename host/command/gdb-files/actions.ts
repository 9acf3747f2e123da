// What stands between `actions` and `end`.

import { locating } from "../../compile/language/errors.js";
import { splitAtCommas } from "../../compile/language/splitting.js";
import { nodesOf, type Syntax } from "../../compile/language/syntax.js";
import {
  type Action,
  type Expression,
  parseExpression,
  printfOf,
  type Stepping,
} from "../../compile/language/tracepoint.js";
import { errors } from "./errors.js";
import { countIn, type CommandLine, TIMESTAMP, unabbreviated } from "./lines.js";

export const STEPPING = ["while-|stepping", "stepp|ing", "ws"] as const;
export const ACTIONS = ["col|lect", "tev|al", "printf", ...STEPPING, "end"] as const;

export interface Actions {
  readonly collect: readonly Action[];
  /** The format, whose operands are among `collect`. */
  readonly printf?: string | undefined;
  /** As it was written, from the format on. */
  readonly printfText?: string | undefined;
  readonly stepping?: Stepping;
  /** The largest bound of any `collect/s`, where each has one. */
  readonly stringSize?: number;
}

const isVariable = (node: Syntax, name: string): boolean => node.kind === "dollar" && node.name === name;

/** gdbserver stops all threads for a hit, so its `$n = $n + 1` loses no count. Here it takes `+=` to do that. */
function atomic(tree: Syntax): Syntax {
  if (tree.kind !== "assign" || tree.operator !== "=" || tree.target.kind !== "dollar") return tree;
  const { operand, target } = tree;
  if (operand.kind !== "binary" || (operand.operator !== "+" && operand.operator !== "-")) return tree;
  if (isVariable(operand.left, target.name))
    return { ...tree, operator: `${operand.operator}=`, operand: operand.right };
  const isSwapped = operand.operator === "+" && isVariable(operand.right, target.name);
  return isSwapped ? { ...tree, operator: "+=", operand: operand.left } : tree;
}

const OUR_WORDS: Record<string, string> = { $_probe_arg: "$arg", $_strlen: "strlen", $_streq: "!strcmp" };

/** Puts `{TYPE}ADDRESS`, `$_probe_arg0` and GDB's functions in our words. Strings are matched only to be passed over. */
function inOurWords(text: string): string {
  return text.replace(
    /"(?:\\.|[^"\\])*"|\{([\w\s:*]+)((?:\[\d+\])*)\}|\$_probe_arg(?=\d)|\$_str(?:len|eq)\b/g,
    (whole, type?: string, lengths?: string) =>
      type ? `*(${type} ${lengths ? `(*)${lengths}` : "*"})` : (OUR_WORDS[whole] ?? whole),
  );
}

export function gdbExpression(text: string, origin?: string): Expression {
  const parsed = parseExpression(inOurWords(text));
  // The text names the value, and is parsed again if a name in it proves to be a type.
  const expression = parsed.doubtfulNames.length === 0 ? { ...parsed, text } : parsed;
  const { tree } = expression;
  if (nodesOf(tree).some((node) => isVariable(node, TIMESTAMP))) throw errors.timestamp();
  return {
    ...expression,
    ...(origin && { origin }),
    tree: isVariable(tree, "_ret") ? parseExpression("$caller").tree : atomic(tree),
  };
}

export function collectedBy(list: string, origin?: string): Action[] {
  return splitAtCommas(list)
    .filter((text) => text !== `$${TIMESTAMP}` && text !== "$_sdata")
    .map((text) => gdbExpression(text.replace(/^\$(reg|arg|loc)(?:s|als?)?$/i, spelledOut), origin));
}

const spelledOut = (_: string, stem: string): string => `$${stem.toLowerCase().replace("loc", "local")}s`;

/** `"FORMAT", EXPR, …` */
export function printedBy(text: string, origin: string): Actions {
  const [quoted = "", ...list] = splitAtCommas(text);
  const format = quoted.startsWith('"') ? parseExpression(quoted).tree : undefined;
  if (format?.kind !== "string") throw errors.expected("a format in double quotes", quoted);
  const expressions = list.map((operand) => gdbExpression(operand, origin));
  const { printf, operands } = printfOf(quoted, format, expressions);
  return { collect: operands, printf, printfText: text };
}

/** Takes from `lines` the actions that `opening` begins, and their `end`. */
export function readActions(header: CommandLine, lines: Iterator<CommandLine>): Actions {
  const bounds: number[] = [];
  let stepping: Stepping | undefined;
  let printed: Actions | undefined;

  const readBlock = (start: CommandLine): Action[] => {
    const collect: Action[] = [];
    for (let next = lines.next(); !next.done; next = lines.next()) {
      const line = next.value;
      const action = unabbreviated(line.word, ACTIONS);
      if (action === "end") return collect;
      locating(line.origin, () => {
        if (action === undefined) throw errors.unknownAction(line.word);
        if (action === "collect") {
          const [modifier = "", bound] = /^\/s(\d*)/.exec(line.rest) ?? [];
          if (modifier) bounds.push(Number(bound) || Infinity);
          collect.push(...collectedBy(line.rest.slice(modifier.length), line.origin));
        } else if (action === "teval") {
          const silent = (text: string): Action => ({ ...gdbExpression(text, line.origin), isSilent: true });
          collect.push(...splitAtCommas(line.rest).map(silent));
        } else if (action === "printf") {
          if (printed || start !== header) throw errors.secondPrintf();
          printed = printedBy(line.rest, line.origin);
          collect.push(...printed.collect);
        } else {
          if (stepping || start !== header) throw errors.secondStepping();
          stepping = { count: countIn(line.rest, "a number of steps", 1), collect: readBlock(line) };
        }
      });
    }
    throw errors.unended(start.word);
  };

  const collect = readBlock(header);
  const stringSize = bounds.reduce((most, bound) => Math.max(most, bound), -Infinity);
  return { ...printed, collect, ...(stepping && { stepping }), ...(Number.isFinite(stringSize) && { stringSize }) };
}
