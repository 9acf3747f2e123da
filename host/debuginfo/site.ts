import { fileAddress, type FileAddress } from "../model/address.js";
import type { SiteKind, SourcePosition } from "../model/location.js";
import type { Scope } from "../model/value.js";
import type { Module } from "./module.js";
import { SiteScope, type Vantage } from "./scope/site-scope.js";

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

export function siteAt(at: Vantage, kind: SiteKind, position: SourcePosition): Site {
  return {
    module: at.module,
    address: fileAddress(at.point.address),
    kind,
    position,
    scope: () => new SiteScope(at),
    functionEntry: () => (at.entry === undefined ? undefined : fileAddress(at.entry)),
  };
}
