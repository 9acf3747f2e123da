import type { Columns } from "../analysis/columns.js";
import { onceEach } from "../values/once.js";
import { stackOf } from "../values/stack.js";
import { forTerminal } from "../values/terminal.js";
import type { Asks, Flame, FlameNode } from "./protocol.js";
import { Recent, type Scan, SharedScan } from "./scan.js";
import { walkWindow } from "./survey.js";
import type { ViewedTrace } from "./viewed-trace.js";

const MAX_NODES = 200_000;
const MAX_DEPTH = 256;
const MAX_STACKS_REMEMBERED = 50_000;
const LEAST_PIXELS = 2;
const UNKNOWN_CALLERS = "(callers not recorded)";

class Node {
  /** What ended here: the whole time of calls, or a number of snapshots. */
  own = 0;
  /** With its children, as of the last summing. */
  value = 0;
  frame = -1;
  children: Map<string, Node> | undefined;

  constructor(readonly depth: number) {}
}

class Tree {
  readonly root = new Node(0);
  isCut = false;
  #size = 0;

  /** Undefined where the tree has no room. */
  child(parent: Node | undefined, name: string): Node | undefined {
    let child = parent?.children?.get(name);
    if (child || !parent) return child;
    if (this.#size < MAX_NODES && parent.depth < MAX_DEPTH) {
      (parent.children ??= new Map()).set(name, (child = new Node(parent.depth + 1)));
      this.#size++;
    } else this.isCut = true;
    return child;
  }
}

/** A call counts where its entry or its return passes the filter, and only for its time within the window. */
function* growFromCalls(tree: Tree, trace: ViewedTrace, asked: Asks<"flame">): Scan<void> {
  const matching = trace.matching(asked.where);
  yield* walkWindow<Node>(trace, asked, matching, {
    enter(call) {
      call.tag = tree.child(call.parent ? call.parent.tag : tree.root, call.site.function.name);
    },
    leave({ tag: node, start, end, duration, entryFrame, returnFrame }) {
      if (!node || !(matching.has(returnFrame) || matching.has(entryFrame))) return;
      const isWhole = start >= asked.from && end <= asked.to && !Number.isNaN(duration);
      const time = isWhole ? duration : Math.min(end, asked.to) - Math.max(start, asked.from);
      if (time <= 0) return;
      node.own += time;
      if (node.frame < 0) node.frame = Math.max(entryFrame, returnFrame);
    },
  });
}

function* growFromStacks(tree: Tree, trace: ViewedTrace, asked: Asks<"flame">): Scan<void> {
  const collections = trace.file.probes.map(({ collection }) => collection);
  const hasStack = collections.map(({ fields }) => fields.some(({ kind }) => kind === "stack"));
  const known = new Map<string, Node>();
  const nodeOf = (columns: Columns, row: number): Node => {
    const probe = columns.probe[row]!;
    const key = `${probe} ${columns.stackBytes(row)}`;
    let node = known.get(key);
    if (node) return node;
    node = tree.root;
    const { entries, cut } = stackOf(columns.frame(row));
    const names = entries.map((entry) => entry.function ?? entry.pc).reverse();
    for (const name of cut ? [UNKNOWN_CALLERS, ...names] : names) {
      const child = tree.child(node, name);
      if (!child) break;
      node = child;
    }
    const hasOneAddress = collections[probe]!.landmarks?.pc === undefined;
    if (hasOneAddress && known.size < MAX_STACKS_REMEMBERED) known.set(key, node);
    return node;
  };
  yield* trace.scan(asked, (columns, row) => {
    if (!hasStack[columns.probe[row]!]) return false;
    const node = nodeOf(columns, row);
    if (node.own++ === 0) node.frame = columns.firstFrame + row;
    return true;
  });
}

/** A call's time holds that of its children, unless the filter left it out. A stack's count does not. */
function sum(node: Node, of: Asks<"flame">["of"]): number {
  let below = 0;
  for (const child of node.children?.values() ?? []) below += sum(child, of);
  return (node.value = of === "calls" ? Math.max(node.own, below) : node.own + below);
}

function pruned(name: string, { value, frame, children = new Map() }: Node, least: number): FlameNode {
  const wide = [...children].filter(([, child]) => child.value > 0 && child.value >= least);
  const kept = wide.sort(([, a], [, b]) => b.value - a.value).map(([name, child]) => pruned(name, child, least));
  return { name: forTerminal(name), value, frame: frame < 0 ? (kept[0]?.frame ?? null) : frame, children: kept };
}

function childNamed({ children = new Map() }: Node, shownName: string): Node {
  return [...children].find(([name]) => forTerminal(name) === shownName)?.[1] ?? new Node(0);
}

/** The last tree of each trace is kept, so that going into a node and out again needs no new walk. */
const treesOf = onceEach<ViewedTrace, Recent<{ tree: Tree; growth: SharedScan<void> }>>(() => new Recent(1));

export function* flameOf(trace: ViewedTrace, asked: Asks<"flame">): Scan<Flame> {
  const { tree, growth } = treesOf(trace).get(JSON.stringify([asked.of, asked.where, asked.from, asked.to]), () => {
    const tree = new Tree();
    const grow = asked.of === "calls" ? growFromCalls : growFromStacks;
    return { tree, growth: new SharedScan(grow(tree, trace, asked)) };
  });
  const path = asked.focus === "" ? [] : asked.focus.split("\n");

  function picture(): Flame {
    const total = sum(tree.root, asked.of);
    const node = path.reduce(childNamed, tree.root);
    return {
      total,
      focus: pruned(path.at(-1) ?? "", node, (node.value / asked.width) * LEAST_PIXELS),
      isCut: tree.isCut,
    };
  }

  for (const progress of growth.result()) yield progress && { fraction: progress.fraction, soFar: picture };
  return picture();
}
