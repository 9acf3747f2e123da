// The coverage of one run: it gives one-shot breakpoints to each module as that is met, and tallies them at the end.

import { crc32 } from "node:zlib";
import type { Patching } from "../../compile/guard-level.js";
import type { Compilation } from "../../compile/make-plan.js";
import { codeOf } from "../../symbols/module-code.js";
import type { TracepinError } from "../../model/error.js";
import { cached } from "../../model/memo.js";
import type { OneShotBreakpoints } from "../../model/plan.js";
import type { ObjectFile } from "../../symbols/object-file.js";
import { spansOf } from "../../x86/index.js";
import type { CoverageChoice } from "./choice.js";
import { CoveredModule } from "./covered-module.js";
import { errors } from "./errors.js";
import { bytesFor, type ModuleLines, tallyOf } from "./module-lines.js";
import { SourceCodeReader } from "./source-code.js";
import { LineTally } from "./tally.js";

const MOST_BREAKPOINTS = 2 ** 24;

/** A library may be built again at one path, and not every linker gives it an id. */
function versionOf(module: ObjectFile): string {
  return `${module.path} ${module.buildId ?? codeOf(module).texts.reduce((sum, { bytes }) => crc32(bytes, sum), 0)}`;
}

export class Coverage {
  readonly bytes = bytesFor(MOST_BREAKPOINTS);
  /** These two are complete when the run is over. */
  tally = new LineTally();
  readonly warnings: string[] = [];
  /** By file. Undefined for one that has nothing to cover. */
  readonly #modules = new Map<string, CoveredModule | undefined>();
  /** Of the modules that have been covered so far. */
  readonly moduleNames = new Set<string>();
  #usedBits = 0;
  /** For the first chosen module that has no debug information. */
  #advice: string | undefined;
  #hasSeenLines = false;

  /** `mayStartEmpty` says that what is to be covered may all come later. */
  constructor(
    readonly choice: CoverageChoice,
    readonly mayStartEmpty: boolean,
  ) {}

  /** Of each module so far. */
  get lines(): ModuleLines[] {
    return [...this.#modules.values()].flatMap((covered) => covered?.lines ?? []);
  }

  /** How many bytes the bits of those modules take. */
  get usedBytes(): number {
    return bytesFor(this.#usedBits);
  }

  plan({ program, libraries, isLate }: Compilation, { plan, guard, unguarded }: Patching): OneShotBreakpoints[] {
    const chosen = (libraries ?? program.modules).filter((module) => this.choice.takesModule(module, program));
    const breakpoints = chosen.flatMap((module) => {
      const covered = cached(this.#modules, versionOf(module), () => this.#cover(module));
      if (!covered) return [];
      if (guard !== "traps") throw errors.unguarded(module.name, unguarded);
      this.moduleNames.add(module.name);
      const patches = plan.modules.find((planned) => planned.module === module.key)?.patches ?? [];
      return [covered.breakpointsFor(module, patches.flatMap(spansOf))];
    });
    if (breakpoints.length === 0 && !isLate && !this.mayStartEmpty) throw this.whyEmpty("start");
    return breakpoints;
  }

  tallyOf(tripped: Uint8Array): LineTally {
    return tallyOf(this.lines, tripped);
  }

  take(tripped: Uint8Array): void {
    this.tally = this.tallyOf(tripped);
    for (const covered of this.#modules.values()) {
      const shortfall = covered?.shortfall(tripped);
      if (shortfall) this.warnings.push(shortfall);
    }
    for (const pattern of this.choice.unmatched)
      this.warnings.push(`--module ${pattern} matched nothing that was loaded`);
  }

  whyEmpty(when: "start" | "end"): TracepinError {
    if (this.moduleNames.size > 0) return errors.neverArmed([...this.moduleNames]);
    if (this.#hasSeenLines) return errors.noFiles();
    return errors.noLines(this.#advice, when === "start");
  }

  #cover(module: ObjectFile): CoveredModule | undefined {
    const debugInfo = module.debugInfo();
    if (!debugInfo) return void (this.#advice ??= module.debugInfoAdvice()[0]);
    this.#hasSeenLines = true;
    const source = new SourceCodeReader(module, debugInfo, this.choice.filesIn(module, debugInfo)).files;
    const covered = new CoveredModule(module, source, this.#usedBits);
    if (covered.endBit > MOST_BREAKPOINTS) throw errors.tooMany(module.name, MOST_BREAKPOINTS);
    this.#usedBits = covered.endBit;
    if (covered.omission) this.warnings.push(covered.omission);
    return covered.size > 0 ? covered : undefined;
  }
}
