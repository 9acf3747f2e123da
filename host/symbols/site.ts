import { fileAddress, type FileAddress } from "../model/address.js";
import type { SiteKind, SourcePosition } from "../model/location.js";
import type { TailCallHook } from "../model/plan.js";
import type { Term } from "../model/term.js";
import type { Scope, Value } from "../model/value.js";
import type { ObjectFile } from "./object-file.js";
import { SiteScope, type ScopeLocation } from "./scope/site-scope.js";

/** To plan this many takes about a second, and what is read for them takes tens of megabytes. */
export const MANY_SITES = 5000;

/** A hook at an exit of a function that is reached by a tail call. */
export interface TailCallSite extends TailCallHook {
  readonly module: ObjectFile;
  readonly address: FileAddress;
  /** Of a `pass`: the hooks of the function that it jumps to, which may lead back here. */
  readonly onward?: (() => readonly TailCallSite[]) | undefined;
}

/** One instruction that a location stands for. */
export interface Site {
  readonly module: ObjectFile;
  readonly address: FileAddress;
  readonly kind: SiteKind;
  readonly position: SourcePosition;
  scope(): Scope;
  /** The first instruction of the real function whose frame holds the site. For a cold piece, that of its parent. */
  functionEntry(): FileAddress | undefined;
  /** What is collected where the tracepoint does not say, if its kind does not settle that. */
  readonly defaults?: readonly string[];
  /** The instruction stands for the location only where this is not zero. */
  readonly when?: Term | undefined;
  /** A 16-bit counter, by which the program is told that the site is traced. */
  readonly semaphore?: FileAddress;
  /** Of a `return`: where its call began. Terms of this site ask for what was there by `atEntry`. */
  readonly entryProbe?: Site;
  /** Tells a thread's open calls apart, and is the same at a `return` and its `entryProbe`. By default, the frame's address. */
  readonly callKey?: Term;
  /** What calls nest by, where that is not `callKey`. */
  readonly callFrame?: Term;
  /** At either end of a C++ coroutine: the address of its frame. */
  readonly coroutine?: Term | undefined;
  /** Of a `call` in Go: the stack may move before it returns. */
  readonly hasMovingFrame?: boolean;
  /** Of a `return`: other code leads here too, so it is a hit only where its call is known to be open. */
  readonly isShared?: boolean;
  /** Of a `return` that is never a hit: a call that is still open here was abandoned, and must have no return later. */
  readonly abandons?: boolean | undefined;
  /** Of a `return` that is a jump: the hooks that record the hit when the tail-called function returns. */
  readonly tailCallHooks?: readonly TailCallSite[] | undefined;
  /** Its hits may be at any instruction, so `address` is none of the code's. */
  readonly hasVaryingPc?: boolean;
  /** Of a `watch`: how many bytes, from `address`. */
  readonly watchedSize?: number;
  /** Why its hits may not be one for each call, or for each execution of its line. It takes a while to find out. */
  readonly doubts?: (() => readonly string[]) | undefined;
  /** Of a `call` that has debug information: its result, as it is at a `ret`. */
  result?(): Value | undefined;
  /** Of an entry whose calls do not end where its code is left, as an async function's. `shared` has its parameters. */
  returns?(shared: Omit<Scope, "pc">): Site[];
}

interface SiteInScope extends Site {
  readonly where: ScopeLocation;
}

/** These methods are shared, since closures for each of a glob's sites would take tens of megabytes. */
function scope(this: SiteInScope): SiteScope {
  return new SiteScope(this.where, this.position);
}

function result(this: SiteInScope): Value | undefined {
  return new SiteScope(this.where).result();
}

function functionEntry(this: SiteInScope): FileAddress | undefined {
  const { entry } = this.where;
  return entry === undefined ? undefined : fileAddress(entry);
}

/** The function, perhaps inlined, that a site in the source stands for or lies in. */
export const copyOf = (site: Site): ScopeLocation["copy"] => (site as Partial<SiteInScope>).where?.copy;

/** For a site that `siteAt` has made. */
export const whereOf = (site: Site): ScopeLocation => (site as SiteInScope).where;

export function siteAt(where: ScopeLocation, kind: SiteKind, position: SourcePosition, doubts?: Site["doubts"]): Site {
  const [module, address] = [where.module, fileAddress(where.point.address)];
  const site: SiteInScope = { module, address, kind, position, where, scope, result, functionEntry, doubts };
  return site;
}
