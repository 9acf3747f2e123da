// tokio keeps the id of the task that a thread is polling in a thread-local, from which `tokio::task::id()` reads it.

import { WORD } from "../../model/record-layout.js";
import { load, plus, type Term } from "../../model/term.js";
import type { Type } from "../../model/type.js";
import { TAG } from "../dwarf/constants.js";
import { DATA, mayHaveStaticSymbol, readStaticSymbols } from "../elf/symbols.js";
import { demangle, parseName, withoutCopySuffix } from "../names/source-name.js";
import type { Image } from "../process/image.js";

/** As both of Rust's manglings spell `tokio::runtime::context::CONTEXT`. */
const CONTEXT = "5tokio7runtime7context7CONTEXT";
const TASK_ID = "current_task_id";

/** Through the wrappers that `thread_local!` adds. The id is one word, which is zero for none, from tokio 1.40. */
function offsetOfId(type: Type): number | undefined {
  if (type.kind !== "struct") return undefined;
  for (const { name, type: inner, offset } of type.members) {
    const within = name === TASK_ID && inner.size === WORD ? 0 : offsetOfId(inner);
    if (within !== undefined) return offset + within;
  }
  return undefined;
}

/** Zero outside a task. Undefined where the program has no tokio, or no debug information for it. */
export function tokioTaskId(image: Image): Term | undefined {
  const program = image.modules[0]!;
  if (!mayHaveStaticSymbol(program.file, CONTEXT)) return undefined;
  const [symbol, another] = readStaticSymbols(program.file, DATA).filter(
    ({ kind, name }) => kind === "threadLocal" && name.includes(CONTEXT),
  );
  // Two versions of tokio may be linked in, and then their ids clash.
  if (!symbol || another) return undefined;
  const name = parseName(demangle(symbol.name)).path.at(-1) ?? "";
  const units =
    program
      .debugInfo()
      ?.session.allUnits()
      .filter(({ root }) => root.name?.includes("tokio")) ?? [];
  const variable = units
    .flatMap((unit) => unit.outline().named(TAG.variable, name))
    .find(({ linkageName }) => linkageName === withoutCopySuffix(symbol.name));
  const offset = variable && offsetOfId(program.types().typeOf(variable.type));
  return offset === undefined ? undefined : load(plus(image.threadLocals.blockOf(program), symbol.start + offset));
}
