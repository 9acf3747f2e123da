// Decides which variables and aggregations the program keeps. That is settled for the whole run, from the clauses as they
// are without a site, since a library that is loaded later brings more sites.

import { THREAD_MEMORY, ROW, NATIVE } from "../../generated/layout.js";
import { roundUp } from "../../model/address.js";
import { DEFAULT_LIMITS } from "../../model/collection.js";
import { WORD } from "../../model/record-layout.js";
import { sizeOfText } from "../../model/statement.js";
import type { TableSizes } from "../../tracer/buffer/tables.js";
import type { Shared } from "./context.js";
import { inProgram } from "./descriptions.js";
import { type Enabling, mayCoincide } from "./enablings.js";
import { type BoundClause, type Instruction, instructionsIn, isLocal, mayFault } from "./instructions.js";
import { Lowering } from "./lowering.js";
import { GUESSED, KNOWN, Placement } from "./placement.js";
import { nodesOfClause } from "./syntax.js";
import { isText } from "./types.js";
import type { DVariable } from "./variables.js";

/** For the scalars of a few hundred thousand goroutines. */
const TASK_SCALARS = 32 << 20;
/** Past this, a thread's texts would take too much of the program's memory. */
const LONGEST_TEXT_IN_PROGRAM = 4096;
const AGGREGATION_ARENA = 16 << 20;
const MOST_THREAD_MEMORY = 256 << 20;
/** A value of the program may turn out to take this many words and texts at a site. */
const UNKNOWN_NEEDS = { words: 16, texts: 2 };
/** The actions whose result depends on how many hits have been aggregated so far. */
const TIMED_ACTIONS = ["printa", "trunc", "clear"];

/** A probe's clauses, compiled without a site. */
export interface Draft extends Enabling {
  readonly bound: readonly BoundClause[];
  readonly memoryUsed: number;
  readonly unknownCount: number;
}

/** A thread's memory has the locals of one probe, a spare word and text, room for a key, and then the variables. */
export interface Residence {
  /** The best that the program may know of a local. */
  readonly bestLevel: number;
  readonly spare: number;
  readonly keyRoom: number;
  readonly keySize: number;
  /** Whether the host keeps any variable by thread. */
  readonly needsThread: boolean;
  /** Whether the program keeps any. */
  readonly hasOwnVariables: boolean;
  /** No hit of a draft needs the host unless it faults, so ticks need not wait for hits. */
  readonly isHostIdle: boolean;
  readonly tableSizes: TableSizes;
}

const allOf = ({ bound }: Draft): Instruction[] =>
  bound.flatMap(({ instructions }) => [...instructionsIn(instructions)]);

const variablesIn = (drafts: readonly Draft[]): DVariable[] =>
  drafts.flatMap(allOf).flatMap((it) => ("variable" in it ? [it.variable] : []));

/** A global that only BEGIN assigns, once, a constant and before anything can fault, is that constant at every hit. */
export function findConstants(drafts: readonly Draft[]): void {
  const stores = drafts.flatMap(allOf).filter((it) => it.kind === "set");
  for (const { instructions } of drafts.find(({ probe }) => !inProgram(probe) && probe.name === "BEGIN")?.bound ?? []) {
    for (const instruction of instructions) {
      if ([...instructionsIn([instruction])].some(mayFault)) break;
      if (instruction.kind !== "set" || !instruction.variable.isShared || isLocal(instruction.from)) continue;
      if (stores.every((it) => it === instruction || it.variable !== instruction.variable))
        instruction.variable.constant = instruction.from;
    }
  }
}

/** Each tracepoint has a firing to itself in the program, so a `this->` variable cannot pass between two at one site. */
function passesBetweenProbes(variable: DVariable, drafts: readonly Draft[]): boolean {
  const uses = drafts.map((draft) => ({
    draft,
    kinds: allOf(draft).flatMap((it) => ("variable" in it && it.variable === variable ? [it.kind] : [])),
  }));
  return uses.some((writer) =>
    uses.some(
      ({ draft, kinds }) =>
        writer.kinds.includes("set") &&
        draft !== writer.draft &&
        kinds.includes("get") &&
        (kinds[0] === "get" || mayCoincide(writer.draft.probe, draft.probe)),
    ),
  );
}

function maySuitProgram(variable: DVariable, drafts: readonly Draft[]): boolean {
  if (variable.scope === "global" || variable.isTypeOpen) return false;
  return variable.isByThread || !passesBetweenProbes(variable, drafts);
}

/** The names of the aggregations that these clauses print or cut. `exit` cuts them all short. */
function timedIn(drafts: readonly Draft[], { aggregations }: Shared): string[] {
  return drafts
    .flatMap(({ clauses }) => clauses.flatMap((clause) => [...nodesOfClause(clause)]))
    .flatMap((node) => {
      if (node.kind !== "call") return [];
      if (node.name === "exit") return [...aggregations.keys()];
      return TIMED_ACTIONS.includes(node.name)
        ? node.operands.flatMap((it) => (it.kind === "aggregation" ? [it.name] : []))
        : [];
    });
}

/** Moves to the host each variable that the program cannot keep, until the rest can be. */
function placeAll(drafts: readonly Draft[], bestLevel: number): Placement[] {
  const placements = drafts.map(({ bound }) => new Placement(bound, bestLevel));
  const misplaced = placements.flatMap((placement) => [...placement.misplaced]);
  for (const variable of misplaced) variable.residence = "host";
  return misplaced.length > 0 ? placeAll(drafts, bestLevel) : placements;
}

/** Mirrors each variable of the host that leads to memory. Gives the most bytes of a key. */
function mirrorAll(placements: readonly Placement[], { options, textLimit }: Shared): number {
  const setting = {
    limits: { ...DEFAULT_LIMITS, stringSize: options.strsize },
    textLimit,
    spare: 0,
    needsThread: false,
    hasOwnVariables: false,
    nameOf: () => "",
  };
  for (;;) {
    const lowerings = placements.map((placement) => new Lowering(placement, setting));
    const added = lowerings.flatMap(({ guessed }) => [...guessed]).filter(({ residence }) => residence === "host");
    if (added.length === 0) return Math.max(0, ...lowerings.map(({ keySize }) => keySize));
    for (const variable of added) variable.residence = "mirrored";
  }
}

export function settleResidence(shared: Shared, drafts: readonly Draft[]): Residence {
  const { variables, aggregations, options, textLimit } = shared;
  const placed = drafts.filter(({ probe }) => inProgram(probe));
  const bestLevel = options.hostonly || textLimit > LONGEST_TEXT_IN_PROGRAM ? GUESSED : KNOWN;
  const sampled = drafts.filter(({ probe }) => probe.family === "profile");
  const used = new Set(variablesIn(placed));
  // A sample has its thread's variables, and only the host sees samples.
  for (const variable of variablesIn(sampled)) if (variable.isByThread) used.delete(variable);
  for (const variable of variables.all)
    variable.residence =
      bestLevel === KNOWN && used.has(variable) && maySuitProgram(variable, placed) ? "program" : "host";

  const onErrors = drafts.filter(({ probe }) => !inProgram(probe) && probe.name === "ERROR");
  const onTicks = drafts.filter(({ probe }) => probe.family === "tick");
  const keepOut = (names: readonly string[]): Placement[] => {
    for (const [name, aggregation] of aggregations) aggregation.isInProgram = !names.includes(name);
    return placeAll(placed, bestLevel);
  };
  const betweenHits = timedIn([...placed, ...sampled, ...onErrors], shared);
  let placements = keepOut(betweenHits);
  const isHostIdle = onErrors.length + sampled.length === 0 && !placements.some(({ needsHost }) => needsHost);
  // A tick waits its turn among the hits that the host runs, while threads would go on aggregating.
  if (!isHostIdle) placements = keepOut([...betweenHits, ...timedIn(onTicks, shared)]);

  const textSize = sizeOfText(textLimit);
  const mostUnknowns = Math.max(0, ...placed.map(({ unknownCount }) => unknownCount));
  const keySize = mirrorAll(placements, shared) + mostUnknowns * (textSize + WORD);
  const spare = Math.max(
    THREAD_MEMORY.size,
    ...placed.map(
      (it) => it.memoryUsed + it.unknownCount * (UNKNOWN_NEEDS.words * WORD + UNKNOWN_NEEDS.texts * textSize),
    ),
  );
  const keyRoom = spare + WORD + textSize;
  const kept = variables.all.filter(({ residence, isShared }) => residence !== "host" && !isShared);
  let end = keyRoom + keySize;
  for (const variable of kept.filter(({ keyTypes }) => keyTypes?.length === 0)) {
    variable.offset = end;
    end += isText(variable.type) ? textSize : WORD;
  }
  const thread = roundUp(end, ROW.alignment);
  // A site may know more than its draft, and then aggregates in the program where the draft does not.
  const mayMakeRows =
    bestLevel === KNOWN && placed.flatMap(allOf).some((it) => it.kind === "aggregate" && it.aggregation.isInProgram);
  const hasOwnVariables = kept.some(({ isByThread }) => isByThread);
  const tableSizes = {
    thread,
    scalars: thread - keyRoom - keySize,
    threads: Math.min(MOST_THREAD_MEMORY, (1 + NATIVE.WRITER_COUNT) * thread),
    variables: kept.some(({ offset }) => offset === undefined)
      ? options.dynvarsize
      : hasOwnVariables
        ? Math.min(options.dynvarsize, TASK_SCALARS)
        : 0,
    aggregations: mayMakeRows ? AGGREGATION_ARENA : 0,
  };
  const needsThread = variables.all.some((it) => it.residence !== "program" && it.isByThread);
  return { bestLevel, spare, keyRoom, keySize, needsThread, hasOwnVariables, isHostIdle, tableSizes };
}
