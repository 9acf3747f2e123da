// A walk goes through a container at a hit, and yields a few words for each item: mostly its address. It may loop, so the
// hit bounds its steps. Only a hit runs a walk. A reader is given the items that it found.

import type { Term } from "./term.js";

/** Where a term of a step fails, the walk ends, and is cut. */
export type Step =
  | { readonly kind: "set"; readonly variable: number; readonly term: Term }
  | {
      readonly kind: "if";
      readonly condition: Term;
      readonly then: readonly Step[];
      readonly otherwise: readonly Step[];
    }
  | { readonly kind: "while"; readonly condition: Term; readonly body: readonly Step[] }
  /** Runs the body for each node of a binary tree, in order. `left` and `right` read the node from the variable. */
  | {
      readonly kind: "tree";
      readonly variable: number;
      readonly root: Term;
      readonly left: Term;
      readonly right: Term;
      readonly body: readonly Step[];
    }
  | { readonly kind: "yield"; readonly words: readonly Term[] };

export interface Walk {
  /** With its arguments, this tells a reader which field holds a container. */
  readonly name: string;
  /** How many words each item has. */
  readonly words: number;
  /** Of a walk over an array, whose arguments are its address and length. A reader can take that walk by itself. */
  readonly stride?: number | undefined;
  /** A trace leaves this out. The walk's arguments are the first variables. */
  readonly code?: { readonly variables: number; readonly steps: readonly Step[] } | undefined;
}

/** The most turns of all the loops that one field or one search runs. */
export const MAX_WALK_STEPS = 65_536;
export const MAX_TREE_DEPTH = 64;
