// Checks that every key of a search tree lies between those of its ancestors, while the program stands still.
//   tracepin trace --agent-script tree.ts -- ./store

import { emit, type HeldHit, tracepoint } from "tracepin/agent";

interface TreeNode {
  readonly key: number;
  readonly left: TreeNode | null;
  readonly right: TreeNode | null;
}

function checkTree(hit: HeldHit): void {
  const misplaced: { key: number; below: number }[] = [];
  const check = (node: TreeNode | null, least: number, below: number): number => {
    if (!node) return 0;
    const { key } = node;
    if (key < least || key >= below) misplaced.push({ key, below });
    return 1 + check(node.left, least, Math.min(key, below)) + check(node.right, Math.max(key, least), below);
  };
  emit({ nodes: check(hit.follow("root"), -Infinity, Infinity), misplaced });
}

tracepoint("checkpoint", checkTree, { hold: 30_000 });
