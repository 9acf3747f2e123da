const MAX_NODES = 200_000;
const MAX_DEPTH = 256;

export class Node {
  /** What ended here: the whole time of calls, or the weight of stacks. */
  own = 0;
  /** With its children, as of the last summing. */
  value = 0;
  frame = -1;
  children: Map<string, Node> | undefined;

  constructor(readonly depth: number) {}
}

export class Tree {
  readonly root = new Node(0);
  isCut = false;
  /** As in `Flame`. */
  heap: { time?: number; uncertain?: number } = {};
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

  /** The node at the end of a path from the root, or as far along it as there is room. */
  reach(levels: Iterable<{ readonly function: string }>): Node {
    let node = this.root;
    for (const level of levels) {
      const child = this.child(node, level.function);
      if (!child) break;
      node = child;
    }
    return node;
  }
}
