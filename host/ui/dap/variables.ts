// The trees that an editor shows: scopes, and the parts of each value.

import { Handles } from "@vscode/debugadapter";
import type { DebugProtocol } from "@vscode/debugprotocol";
import { REGISTER_NAMES } from "../../compile/expression/builtins.js";
import { visibleVariables } from "../../compile/expression/names.js";
import { isIncomplete } from "../../compile/expression/types.js";
import { parseExpression } from "../../compile/language/tracepoint.js";
import { constant } from "../../model/term.js";
import { linkedType } from "../../model/type.js";
import { inMemory } from "../../model/value.js";
import { partsOf } from "../../trace/values/parts.js";
import { shortened } from "../../trace/values/terminal.js";
import { readingText } from "../../trace/values/text.js";
import { type Evaluator, partItems, type TreeItem } from "../replay/evaluator.js";
import { errors } from "./errors.js";

/** The most characters shown of a value that the editor can expand. */
const SUMMARY_LENGTH = 200;

interface Branch {
  readonly evaluator: Evaluator;
  items(): readonly TreeItem[];
}

const isCollected = ({ reading }: TreeItem): boolean => reading.kind !== "missing";

/** What a pointer leads to, if any of that was collected. */
function targetOf({ path, reading, isPast, isUnnamed }: TreeItem, evaluator: Evaluator): TreeItem | undefined {
  if (isPast || reading.kind !== "scalar" || reading.type.kind !== "pointer") return undefined;
  const type = linkedType(reading.type.target);
  if (type.size === 0 || isIncomplete(type)) return undefined;
  const target = evaluator.item(`*${path}`, { type, place: inMemory(constant(reading.bits)) });
  return isCollected(target) ? { ...target, isUnnamed } : undefined;
}

function childrenOf(item: TreeItem, evaluator: Evaluator): TreeItem[] {
  const target = targetOf(item, evaluator);
  const parts = partItems(target ?? item, evaluator);
  return target && parts.length === 0 ? [target] : parts;
}

/** Variable references last until the editor moves to another snapshot. */
export class VariableTree {
  readonly #branches = new Handles<Branch>();

  reset(): void {
    this.#branches.reset();
  }

  scopes(evaluator: Evaluator): DebugProtocol.Scope[] {
    if (evaluator.level > 0) return [];
    const builtIn = (names: readonly string[]): TreeItem[] =>
      names.map((name) => evaluator.item(`$${name}`, evaluator.bind(parseExpression(`$${name}`))));
    const scopes: [name: string, hint: string | undefined, items: TreeItem[]][] = [
      ["Locals", "locals", visibleVariables(evaluator.scope).map((each) => evaluator.item(each.name, each))],
      ["Collected", undefined, evaluator.collectedItems()],
      ["Registers", "registers", builtIn(REGISTER_NAMES).filter(isCollected)],
      ["Snapshot", undefined, builtIn(["trace_frame", "tracepoint", "trace_time", "tid"])],
    ];
    return scopes
      .filter(([, , items]) => items.length > 0)
      .map(([name, presentationHint, items]) => ({
        name,
        ...(presentationHint && { presentationHint }),
        variablesReference: this.#branches.create({ evaluator, items: () => items }),
        expensive: false,
      }));
  }

  variables(request: DebugProtocol.VariablesArguments): DebugProtocol.Variable[] {
    const { variablesReference, start = 0, count, format } = request;
    const branch = this.#branches.get(variablesReference) as Branch | undefined;
    if (!branch) throw errors.stale("variable");
    const items = branch.items().slice(start, count ? start + count : undefined);
    return items.map((item) => this.describe(item, branch.evaluator, format));
  }

  describe(item: TreeItem, evaluator: Evaluator, format?: DebugProtocol.ValueFormat): DebugProtocol.Variable {
    const { name, path, reading } = item;
    const type = item.type ?? (reading.kind === "scalar" ? reading.type : undefined);
    const opens = partsOf(reading).length > 0 || targetOf(item, evaluator) !== undefined;
    const text = readingText(reading, format?.hex && reading.kind !== "text" ? "x" : item.format);
    return {
      name,
      value: opens ? shortened(text, SUMMARY_LENGTH) : text,
      ...(type && { type: type.name }),
      ...(!item.isUnnamed && { evaluateName: path }),
      presentationHint: { attributes: ["readOnly"] },
      variablesReference: opens ? this.#branches.create({ evaluator, items: () => childrenOf(item, evaluator) }) : 0,
    };
  }
}
