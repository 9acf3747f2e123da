import type { FileAddress } from "../model/address.js";
import type { SiteKind, SourcePosition } from "../model/location.js";
import type { Scope } from "../model/value.js";
import type { Module } from "./module.js";

/** One instruction that a location stands for. */
export interface Site {
  readonly module: Module;
  readonly address: FileAddress;
  readonly kind: SiteKind;
  readonly position: SourcePosition;
  scope(): Scope;
  /** The first instruction of the real function whose frame holds the site. For a cold piece, that of its parent. */
  functionEntry(): FileAddress | undefined;
}
