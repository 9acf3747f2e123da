import { parse, SyntaxError as GrammarError } from "../../generated/grammar.js";
import type { FileAddress } from "../../model/address.js";
import type { TracepinError } from "../../model/error.js";
import type { SiteKind, SourcePosition, TracepointLocation } from "../../model/location.js";
import type { Collection, CollectionLimits, OutputFormat } from "../../model/collection.js";
import type { ProbeProgram } from "../../model/probe.js";
import type { Scope } from "../../model/value.js";
import { errors, namesOfExpected } from "./errors.js";
import { directivesIn, isKnown, isTooWide, MAX_FIELD, operandLetters, parseFormat } from "./format.js";
import type { Expression, Syntax, SyntaxOf } from "./syntax.js";

const MAX_SOURCE_LENGTH = 4096;
const MAX_EXPRESSION_DEPTH = 100;

type StartRule = "Tracepoint" | "Location" | "Expression";

/** Runs the grammar, and turns its failures into errors that point at a column. */
function runGrammar(startRule: StartRule, source: string, isType: (name: string) => boolean): unknown {
  if (source.length > MAX_SOURCE_LENGTH) throw errors.tooLong(source.length, MAX_SOURCE_LENGTH);
  const thrower =
    (make: (source: string, at: number, name: string) => Error) =>
    (at: number, name: string): never => {
      throw make(source, at, name);
    };
  const refuse = {
    badCount: thrower(errors.badCount),
    badEscape: thrower(errors.badEscape),
    openString: thrower(errors.openString),
    noReturn: thrower(errors.noReturn),
    tooDeep: thrower((text, at) => errors.tooDeep(text, at, MAX_EXPRESSION_DEPTH)),
  };
  try {
    return parse(source, { startRule, refuse, isType, maxDepth: MAX_EXPRESSION_DEPTH });
  } catch (error) {
    if (!(error instanceof GrammarError)) throw error;
    throw errors.unexpected(source, error.location.start.offset, namesOfExpected(error.expected ?? []));
  }
}

export type { Expression };

export interface Action extends Expression {
  /** It only changes state variables, as GDB's `teval` does. */
  readonly isSilent?: boolean;
  /** What follows `as`. */
  readonly name?: string;
  readonly format?: OutputFormat;
  /** Of an operand of `printf`: the letter of its conversion. */
  readonly conversion?: string;
}

/** What is recorded before each of the `count` instructions that follow the hit's own. */
export interface Stepping {
  readonly count: number;
  readonly collect: readonly Action[];
  /** Fields that are compiled already, in place of `collect`. */
  readonly program?: ProbeProgram;
}

interface NamedSite {
  readonly kind: SiteKind;
  readonly position: SourcePosition;
  readonly address: FileAddress;
  readonly module: { readonly name: string };
}

/** What a script has a probe do at one site. */
export type ScriptedProbe = Pick<ProbeProgram, "statements" | "condition" | "fields"> & Pick<Collection, "script">;

export interface ScriptSite {
  readonly scope: Scope;
  readonly position: SourcePosition;
  readonly module: string;
}

/** Another language's clauses for one tracepoint. */
export interface ProbeScript {
  /** Before any probe of a plan for that process is compiled. The tracepoints of one script have the same function. */
  readonly inspect: (pid: number, sitesOf: (spec: TracepointSpec) => Iterable<ScriptSite>) => void;
  /** Gives a function for each site in turn, and one that then throws for what was wrong at them all. */
  compiler(limits: CollectionLimits): { compile(site: ScriptSite): ScriptedProbe; throwMistakes(): void };
}

/** `LOCATION [if CONDITION] [collect EXPR, …] [printf "FORMAT", EXPR, …] [limit N] [every N]`, and what GDB's commands can say besides. */
export interface TracepointSpec {
  readonly text: string;
  readonly location: TracepointLocation;
  /** The location as it was typed, without `%return`, where it is one that has a return. */
  readonly callee?: string;
  readonly condition?: Expression;
  /** With the operands of `printf`. */
  readonly collect?: readonly Action[];
  /** The format. */
  readonly printf?: string | undefined;
  readonly limit?: number;
  readonly every?: number;
  readonly stepping?: Stepping;
  /** Overrides the run's limit on strings. */
  readonly stringSize?: number;
  /** `FILE:LINE`, where it was read from a file. */
  readonly origin?: string;
  /** Narrows what the location resolved to, which may be nothing. */
  chooseSites?<S extends NamedSite>(sites: readonly S[], programName: string): readonly S[];
  /** --max-overhead must leave the tracepoint whole. */
  readonly isUnthrottled?: boolean;
  /** The return of `--within`. The host must see calls end that fail its condition, so each record says whether that held. */
  readonly recordsMatch?: boolean;
  /** The entry of `--within`. In Go it has further probes, where goroutines are started. */
  readonly followsGoroutines?: boolean;
  /** The module in which its returns record no duration, so that their entries need not read the clock. */
  readonly untimedIn?: string | undefined;
  /** How many sites `chooseSites` leaves out for --max-overhead. */
  readonly withdrawn?: number;
  /** Restates an error about this tracepoint in the terms of what it was made from. */
  explain?(error: TracepinError): TracepinError;
  /** A condition and fields that are compiled already, with an empty `collect`. */
  readonly program?: ProbeProgram;
  /** In place of `condition` and `collect`. */
  readonly script?: ProbeScript;
  /** An agent script's: its hits go to a callback, and not into the trace. */
  readonly hasCallback?: boolean;
  /** A thread waits for that callback, for up to so many milliseconds. */
  readonly holdsFor?: number | undefined;
  /** It is disabled, and its number is that of what an agent script emits. */
  readonly isEmitted?: boolean;
  /** The tracepoint has a number, and is not placed. */
  readonly isDisabled?: boolean;
  /** It is disabled for good. Its number still stands for its snapshots. */
  readonly isDeleted?: boolean;
  /** It is no error if its location matches nothing. */
  readonly isOptional?: boolean;
  /** A tool chose the location, so the user is not told of doubts about its sites. */
  readonly isInternal?: boolean;
}

type Clause = { readonly word: string; readonly at: number } & (
  | { readonly name: "condition" | "limit" | "every"; readonly value: unknown }
  | { readonly name: "collect"; readonly value: Action[] }
  | { readonly name: "printf"; readonly value: Action[]; readonly format: SyntaxOf<"string"> }
);

type ParsedTracepoint = Pick<TracepointSpec, "location" | "callee"> & { readonly clauses: Clause[] };

const knowsNoType = (): boolean => false;

/** Checks a format, which is a literal in `source`, and gives each operand its conversion. */
export function printfOf(
  source: string,
  { at, bytes }: SyntaxOf<"string">,
  operands: readonly Action[],
): { readonly printf: string; readonly operands: Action[] } {
  const printf = Buffer.from(bytes).toString();
  const directives = directivesIn(parseFormat(printf));
  const unknown = directives.find((directive) => !isKnown(directive));
  if (unknown) throw errors.unknownConversion(source, at, unknown.letter);
  if (directives.some(isTooWide)) throw errors.wideField(source, at, MAX_FIELD);
  const letters = operandLetters(directives);
  if (letters.length !== operands.length) throw errors.operandCount(source, at, letters.length, operands.length);
  return { printf, operands: operands.map((operand, index) => ({ ...operand, conversion: letters[index]! })) };
}

function checkNames(actions: readonly Action[]): void {
  const texts = new Map<string, string>();
  for (const { text, name = text, source, offset } of actions) {
    if ((texts.get(name) ?? text) !== text) throw errors.repeatedName(source, offset, name);
    texts.set(name, text);
  }
}

function withClause(spec: TracepointSpec, clause: Clause, source: string): TracepointSpec {
  const { collect = [] } = spec;
  if (clause.name === "collect") return { ...spec, collect: [...collect, ...clause.value] };
  if (clause.name !== "printf") return { ...spec, [clause.name]: clause.value };
  const { printf, operands } = printfOf(source, clause.format, clause.value);
  return { ...spec, printf, collect: [...collect, ...operands] };
}

export function parseTracepoint(text: string): TracepointSpec {
  const { clauses, ...place } = runGrammar("Tracepoint", text, knowsNoType) as ParsedTracepoint;
  const repeated = clauses.find((clause) => clauses.find(({ word }) => word === clause.word) !== clause);
  if (repeated) throw errors.repeatedClause(text, repeated.at, repeated.word);
  const spec = clauses.reduce<TracepointSpec>((before, clause) => withClause(before, clause, text), {
    text: text.trim(),
    ...place,
  });
  checkNames(spec.collect ?? []);
  return spec;
}

export function parseLocation(text: string): TracepointLocation {
  return runGrammar("Location", text, knowsNoType) as TracepointLocation;
}

export function parseExpression(text: string): Expression {
  return runGrammar("Expression", text, knowsNoType) as Expression;
}

/** The tree of an expression in a scope where `isType` tells the names of types from those of variables. */
export function treeOf(expression: Expression, isType: (name: string) => boolean): Syntax {
  if (!expression.doubtfulNames.some(isType)) return expression.tree;
  // The padding keeps each node's offset in the source.
  return (runGrammar("Expression", " ".repeat(expression.offset) + expression.text, isType) as Expression).tree;
}
