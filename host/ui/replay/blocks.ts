// Gathers lines into statements: commands, and the `while` and `if` blocks of GDB's command files.

import { split } from "./command.js";
import { errors, located } from "./errors.js";

const MAX_DEPTH = 100;

export interface Line {
  readonly text: string;
  /** `FILE:LINE`, where it was not typed. */
  readonly origin?: string | undefined;
}

export interface Block extends Line {
  readonly kind: "while" | "if";
  readonly condition: string;
  readonly body: Statement[];
  otherwise?: Statement[];
}

export type Statement = Block | (Line & { readonly kind: "command" });

export class BlockReader {
  readonly #open: Block[] = [];
  /** It ended in a backslash. */
  #unfinished: Line | undefined;

  /** How many blocks are open. */
  get depth(): number {
    return this.#open.length;
  }

  get isMidway(): boolean {
    return this.depth > 0 || this.#unfinished !== undefined;
  }

  /** Gives the outermost statement that this line completes, if any. */
  feed(next: Line): Statement | undefined {
    const line = { ...(this.#unfinished ?? next), text: (this.#unfinished?.text ?? "") + next.text };
    this.#unfinished = /(?<!\\)(\\\\)*\\$/.test(next.text) ? { ...line, text: line.text.slice(0, -1) } : undefined;
    if (this.#unfinished) return undefined;
    try {
      const statement = this.#statementEndedBy(line);
      const holder = this.#open.at(-1);
      if (!statement || !holder) return statement;
      (holder.otherwise ?? holder.body).push(statement);
      return undefined;
    } catch (error) {
      throw located(error, line.origin);
    }
  }

  /** At the end of the input. Gives a last line that ended in a backslash. */
  finish(): Statement | undefined {
    const last = this.#unfinished && this.feed({ text: "" });
    const [block] = this.#open.splice(0);
    if (block) throw located(errors.noEnd(block.kind), block.origin);
    return last;
  }

  #statementEndedBy(line: Line): Statement | undefined {
    const [word, rest] = split(line.text);
    if (word === "" || word.startsWith("#")) return undefined;
    if (word === "while" || word === "if") {
      if (this.depth === MAX_DEPTH) throw errors.tooDeep("Blocks", MAX_DEPTH);
      this.#open.push({ ...line, kind: word, condition: rest, body: [] });
      return undefined;
    }
    if (word !== "end" && word !== "else") return { ...line, kind: "command" };
    if (rest !== "" && !rest.startsWith("#")) throw errors.junk(rest);
    const block = this.#open.at(-1);
    if (!block) throw errors.outsideBlock(word);
    if (word === "end") return this.#open.pop();
    if (block.kind !== "if" || block.otherwise) throw errors.outsideBlock(word);
    block.otherwise = [];
    return undefined;
  }
}
