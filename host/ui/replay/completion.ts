// What Tab offers.

import { basename } from "node:path";
import { through } from "../../compile/expression/access.js";
import { REGISTER_NAMES } from "../../compile/expression/builtins.js";
import { itemsOf, membersOf, sequenceOf } from "../../compile/expression/layout.js";
import { namedMethods, shownMembers } from "../../compile/expression/shown-members.js";
import { contentsOf } from "../../compile/expression/views.js";
import { visibleVariables } from "../../compile/expression/names.js";
import type { Value } from "../../model/value.js";
import { printedOf } from "../../model/view.js";
import { FRAME_VARIABLES } from "../../trace/values/machine.js";
import { forTerminal } from "../../trace/values/terminal.js";
import { unlessMistaken } from "./errors.js";
import type { Evaluator } from "./evaluator.js";
import { type Command, invocationOf } from "./interpreter.js";
import { knownLines } from "./places.js";
import type { ReplaySession } from "./session.js";
import type { UserVariables } from "./variables.js";

/** The words that `stem`, at the end of a line, could grow into. */
export type Completions = [words: string[], stem: string];

const STEMS = { expression: /[\w$\u00A1-\uFFFF]*$/, other: /[^\s,]*$/ };
const OPERAND_BEFORE_MEMBER = /((?:[\w$\u00A1-\uFFFF]|\.|->|::|\[[^\]]*\]|\((?:[^()]|\([^()]*\))*\))+)(?:\.|->)$/;

function among(words: Iterable<string>, stem: string): Completions {
  const fitting = [...new Set(words)].filter((word) => word.startsWith(stem) && forTerminal(word) === word);
  return [fitting.sort(), stem];
}

function ownMemberNames({ type, place }: Value): string[] {
  if (type.kind === "variants") return type.variants.map(({ name }) => name);
  return type.kind === "struct" || type.kind === "union" ? membersOf(type, place).map(({ name }) => name) : [];
}

/** Of the value and of all that it stands for. A printer hides a library's own members, unless `stem` begins one. */
function memberNames(value: Value, stem: string): string[] {
  const names: string[] = [];
  through(value, (it) => {
    const printed = printedOf(it.type);
    const methods = namedMethods(it.type).map(({ name }) => name);
    if (printed?.view && (sequenceOf(it) ?? itemsOf(it))) methods.push("size", "empty");
    names.push(...methods.map((name) => `${name}()`), ...shownMembers(contentsOf(it)?.view).map(({ name }) => name));
    names.push(...ownMemberNames(it).filter((name) => !printed?.view || stem !== "" || !name.startsWith("_")));
    return undefined;
  });
  return names;
}

export function expressionCompletions(line: string, evaluator: Evaluator, variables: UserVariables): Completions {
  const [stem = ""] = STEMS.expression.exec(line) ?? [];
  const membersOfOperand = (text: string): string[] =>
    unlessMistaken(() => {
      const expression = variables.parse(text);
      return memberNames(evaluator.bind(expression, variables.namesIn(expression.tree)), stem);
    }) ?? [];
  const [, operand] = OPERAND_BEFORE_MEMBER.exec(line.slice(0, line.length - stem.length)) ?? [];
  if (operand !== undefined) return among(membersOfOperand(operand), stem);

  const { scope, collection } = evaluator;
  if (stem.startsWith("$")) {
    const names = [
      ...REGISTER_NAMES,
      "pc",
      "sp",
      "tid",
      "task",
      ...FRAME_VARIABLES.keys(),
      ...(scope.given?.keys() ?? []),
    ];
    const collected = collection.collected.flatMap(({ name }) => name.match(/\$\w+/g) ?? []);
    return among([...[...names, ...variables.convenience.keys()].map((name) => `$${name}`), ...collected], stem);
  }
  const own = visibleVariables(scope).map(({ name }) => name);
  return among([...own, ...membersOfOperand("this"), ...collection.scope.globals.keys()], stem);
}

const locationNames = ({ trace }: ReplaySession): string[] =>
  knownLines(trace).flatMap(({ file, function: name }) => [`${basename(file)}:`, ...(name ? [name] : [])]);

const namesOf = (commands: readonly Command[] = []): string[] => commands.map(({ name }) => name);

export function completions(commands: readonly Command[], session: ReplaySession, line: string): Completions {
  const [stem = ""] = STEMS.other.exec(line) ?? [];
  const before = line.slice(0, line.length - stem.length).trim();
  if (before === "") return among([...namesOf(commands), "while", "if", "else", "end"], stem);
  const ofExpression = (): Completions => expressionCompletions(line, session.evaluator, session.variables);
  if (/^(while|if)\b/.test(before)) return ofExpression();

  const invocation = unlessMistaken(() => invocationOf(commands, before));
  if (!invocation) return [[], stem];
  const { command, argument } = invocation;
  const subcommands = among(argument === "" ? namesOf(command.subcommands) : [], stem);
  if (subcommands[0].length > 0) return subcommands;
  switch (command.completes) {
    case "expression":
      return ofExpression();
    case "command":
      return completions(commands, session, `${argument} ${stem}`);
    case "location":
      return among(locationNames(session), stem);
    default:
      return [[], stem];
  }
}
