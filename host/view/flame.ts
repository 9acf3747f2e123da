import { onceEach } from "../model/memo.js";
import { forTerminal } from "../values/terminal.js";
import { grow } from "./flame-growth.js";
import { Node, Tree } from "./flame-tree.js";
import type { Asks, Flame, FlameNode } from "./protocol.js";
import { Recent, type Scan, SharedScan } from "./scan.js";
import type { ViewedTrace } from "./viewed-trace.js";

const LEAST_PIXELS = 2;

/** A call's time holds that of its children, unless the filter left it out. A stack's weight does not. */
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
    return { tree, growth: new SharedScan(grow(tree, trace, asked, asked.of)) };
  });
  const path = asked.focus === "" ? [] : asked.focus.split("\n");

  function picture(): Flame {
    const total = sum(tree.root, asked.of);
    const node = path.reduce(childNamed, tree.root);
    return {
      total,
      focus: pruned(path.at(-1) ?? "", node, (node.value / asked.width) * LEAST_PIXELS),
      isCut: tree.isCut,
      ...tree.heap,
    };
  }

  for (const progress of growth.result()) yield progress && { fraction: progress.fraction, soFar: picture };
  return picture();
}
