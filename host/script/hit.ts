import type { Frame } from "../model/frame.js";
import { Machine } from "../values/machine.js";
import type { Processes } from "./processes.js";
import { Scratch } from "./scratch.js";
import type { Value } from "./values.js";

export interface ProbeName {
  readonly provider: string;
  readonly module: string;
  readonly function: string;
  readonly name: string;
}

export const fullName = (it: ProbeName): string => [it.provider, it.module, it.function, it.name].join(":");

/** What is the same at every hit of one site. */
export interface HitSite {
  nameAt(hit: Hit): ProbeName;
  /** One for each expression that is collected, made when it is first needed. */
  readonly readers: ((hit: Hit) => Value)[];
}

/** What the clauses of one firing share: `this->` variables, and the copies that they may point to. */
export class Locals {
  readonly values: (Value | undefined)[] = [];
  /** What `strtok` has left. */
  untokenized = "";
  #scratch: Scratch | undefined;

  get scratch(): Scratch {
    return (this.#scratch ??= new Scratch());
  }
}

/** One firing of a probe. */
export class Hit {
  /** Those of ERROR. */
  arguments: readonly bigint[] = [];
  #machine: Machine | undefined;

  /** `time` is in nanoseconds since the run began. A probe that fires in tracepin itself has no frame. */
  constructor(
    readonly site: HitSite,
    readonly processes: Processes,
    readonly time: number,
    readonly locals: Locals,
    readonly frame?: Frame,
  ) {}

  get pid(): number {
    return this.frame?.pid ?? process.pid;
  }

  get tid(): number {
    return this.frame?.tid ?? process.pid;
  }

  get machine(): Machine {
    return (this.#machine ??= new Machine(this.frame));
  }
}
