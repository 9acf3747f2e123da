// The breakpoints that the editor has asked for. It may send them before it names the trace.

import type { DebugProtocol } from "@vscode/debugprotocol";

const FUNCTIONS = Symbol("the group of function breakpoints");

/** Lines count from 1. */
export type Wish = { readonly id: number; readonly condition?: string | undefined } & (
  { readonly source: DebugProtocol.Source; readonly line: number } | { readonly name: string }
);

/** Each request replaces all those of one file, or all that name a function. */
export class Wishes {
  readonly #groups = new Map<unknown, Wish[]>();
  #lastId = 0;

  get all(): Wish[] {
    return [...this.#groups.values()].flat();
  }

  setInFile(source: DebugProtocol.Source, asked: readonly DebugProtocol.SourceBreakpoint[]): Wish[] {
    const wishes = asked.map(({ line, condition }) => ({ id: ++this.#lastId, source, line, condition }));
    this.#groups.set(source.sourceReference || source.path, wishes);
    return wishes;
  }

  setAtFunctions(asked: readonly DebugProtocol.FunctionBreakpoint[]): Wish[] {
    const wishes = asked.map(({ name, condition }) => ({ id: ++this.#lastId, name, condition }));
    this.#groups.set(FUNCTIONS, wishes);
    return wishes;
  }
}
