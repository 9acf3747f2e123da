import type { LiveAddress } from "../../model/address.js";
import type { Module } from "../module.js";
import type { LiveMemory } from "./live-memory.js";
import type { ThreadLocals } from "./thread-locals.js";

/** The modules of a program as they are linked together. */
export interface Image {
  /** The program first. */
  readonly modules: readonly Module[];
  readonly memory: LiveMemory;
  readonly threadLocals: ThreadLocals;
  readonly callResolver: ((resolver: LiveAddress) => LiveAddress) | undefined;
}
