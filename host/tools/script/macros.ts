// The text of a script's macros: `$1`, `$$1`, `$pid` and others.

import { readStatus } from "../../system/proc.js";
import { errors } from "./errors.js";
import type { ScriptOptions } from "./options.js";
import { type Item, nodesIn, type Position } from "./syntax.js";

const OWN_IDS = new Map<string, () => number>([
  ["pid", () => process.pid],
  ["ppid", () => process.ppid],
  ["pgid", () => parseInt(readStatus(process.pid)!.get("NSpgid")!)],
  ["sid", () => parseInt(readStatus(process.pid)!.get("NSsid")!)],
  ["uid", () => process.getuid!()],
  ["euid", () => process.geteuid!()],
  ["gid", () => process.getgid!()],
  ["egid", () => process.getegid!()],
]);

export class Macros {
  #highestUsed = 0;

  constructor(
    private readonly given: readonly string[],
    private readonly options: ScriptOptions,
  ) {}

  /** Undefined for `$target`, which a launch settles later, and for a name that is no macro. */
  text(name: string, isQuoted: boolean, at: Position): string | undefined {
    if (!/^\d+$/.test(name)) return OWN_IDS.get(name)?.().toString();
    const number = Number(name);
    this.#highestUsed = Math.max(this.#highestUsed, number);
    const text = number === 0 ? at.source.name : this.given[number - 1];
    if (text === undefined && !this.options.defaultargs) throw errors.noArgument(at, name);
    return text ?? (isQuoted ? "" : "0");
  }

  /** An inline has a use for its argument, even if nothing uses the inline. */
  refuseUnused(items: readonly Item[]): void {
    for (const node of nodesIn(items.flatMap((item) => (item.kind === "inline" ? [item.value] : [])))) {
      if (node.kind === "macro") this.text(node.name, node.isQuoted, node.at);
    }
    const unused = this.given[this.#highestUsed];
    if (unused !== undefined && !this.options.argref) throw errors.extraArgument(unused, this.#highestUsed + 1);
  }
}
