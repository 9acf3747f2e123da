// Records that are held back until a later clause commits or discards them.

import { INT, WORD_BITS } from "../../compile/expression/types.js";
import type { Context } from "./context.js";
import { errors, faults } from "./errors.js";
import type { DHit } from "./hit.js";
import type { Local } from "./instructions.js";
import type { ScriptOptions } from "./options.js";
import type { HeldRecord, Output } from "./output.js";
import { type NodeOf, nodesIn, type Position, type Statement } from "./syntax.js";
import { requireOperands, type Typed, wordOf } from "./typed.js";
import { Allowance, entryBytes } from "./values.js";

interface Buffer {
  readonly records: HeldRecord[];
  readonly allowance: Allowance;
}

export class Speculations {
  /** How often `speculation` found every buffer in use. */
  failures = 0;
  /** The records for which their buffer had no room. */
  drops = 0;
  readonly #active = new Map<number, Buffer>();
  /** No id under this is free. */
  #lowestFree = 1;

  constructor(
    private readonly options: ScriptOptions,
    private readonly output: Output,
  ) {}

  /** The lowest free id, or zero. */
  open(): bigint {
    while (this.#active.has(this.#lowestFree)) this.#lowestFree++;
    if (this.#lowestFree > this.options.nspec) return (this.failures++, 0n);
    this.#active.set(this.#lowestFree, { records: [], allowance: new Allowance(this.options.specsize) });
    return BigInt(this.#lowestFree);
  }

  /** Sends the clause's record to that buffer. Says whether the buffer is in use. */
  divert(id: bigint): boolean {
    const buffer = this.#active.get(Number(id));
    if (!buffer) return false;
    this.output.divert((record) => {
      if (buffer.allowance.take(entryBytes(record.text))) buffer.records.push(record);
      else this.drops++;
    });
    return true;
  }

  /** Frees the buffer, and gives its records. */
  close(id: bigint): readonly HeldRecord[] {
    if (id > this.options.nspec) throw faults.badSpeculation(BigInt.asIntN(WORD_BITS, id));
    const records = this.#active.get(Number(id))?.records ?? [];
    if (this.#active.delete(Number(id))) this.#lowestFree = Math.min(this.#lowestFree, Number(id));
    return records;
  }
}

type Call = NodeOf<"call">;

export function speculation(context: Context, at: Position): Typed {
  const { speculations } = context.shared;
  return wordOf(at, INT, context.call({ operands: [], run: () => speculations.open(), nature: "acting" }));
}

/** Gives whether the rest of the clause runs. */
export function speculate(call: Call, context: Context): Local {
  requireOperands(call, 1);
  const { speculations } = context.shared;
  const run = (_: DHit, id: bigint): bigint => BigInt(speculations.divert(id));
  return context.call({ operands: [context.long(context.check(call.operands[0]!))], run, nature: "acting" });
}

export const closing =
  (isCommitted: boolean) =>
  (call: Call, context: Context): void => {
    requireOperands(call, 1);
    const { speculations, output } = context.shared;
    const run = (_: DHit, id: bigint): void => {
      const records = speculations.close(id);
      if (isCommitted) for (const record of records) output.print(record);
    };
    context.act([context.long(context.check(call.operands[0]!))], run, true);
  };

const isCallOf = (node: Statement, ...names: string[]): node is Call =>
  node.kind === "call" && names.includes(node.name);

export const isSpeculate = (node: Statement): node is Call => isCallOf(node, "speculate");

/** A clause has one record, which goes to one place, and only a record can be taken back. `prints` tells what adds to it. */
export function refuseMixedClause(body: readonly Statement[], prints: (statement: Statement) => boolean): void {
  const nodes = [...nodesIn(body)];
  const start = body.findIndex(isSpeculate);
  const stray = nodes.find((it) => isSpeculate(it) && it !== body[start]);
  if (stray) throw errors.misplacedSpeculate(stray.at);
  if (start >= 0) {
    if (body.slice(0, start).some(prints)) throw errors.misplacedSpeculate(body[start]!.at);
    const lasting = [...nodesIn(body.slice(start))].find(
      (it) => it.kind === "aggregation" || isCallOf(it, "exit", "commit", "discard", "setopt"),
    );
    if (lasting) throw errors.notSpeculative(lasting.at);
  }
  const commit = nodes.find((it) => isCallOf(it, "commit"));
  const printing = (statements: readonly Statement[]): boolean =>
    statements.some((it) =>
      it.kind === "if"
        ? printing([...it.then, ...it.otherwise])
        : prints(it) && !isCallOf(it, "commit", "discard", "exit"),
    );
  if (commit && printing(body)) throw errors.commitAndPrint(commit.at);
}
