// Compiles one probe's clauses for each of its sites.

import type { ScriptedProbe, ScriptSite } from "../../compile/language/tracepoint.js";
import type { CollectionLimits } from "../../model/collection.js";
import type { Script } from "./compile.js";
import type { ProgramProbe } from "./descriptions.js";
import type { Enabling } from "./enablings.js";
import { errors, type ScriptError } from "./errors.js";
import { valuesToRelocate } from "./executor.js";
import { LONGEST_SITE_NAME } from "./hit.js";
import { instructionsIn } from "./instructions.js";
import { Lowering } from "./lowering.js";
import { Placement } from "./placement.js";
import { ScriptScope } from "./scope.js";
import type { Position } from "./syntax.js";

interface Mistake {
  error: ScriptError;
  /** A site with debug information has more to say, such as what is in scope. */
  hasDebugInfo: boolean;
  /** How many compilations have had one in the statement. */
  count: number;
}

export class SiteCompiler {
  /** By what their sites answered. */
  readonly #compiled = new Map<string, ScriptedProbe>();
  /** By statement. One at some sites is a fault there. One at all of them is the user's. */
  readonly #mistakes = new Map<Position, Mistake>();
  #lastScope: ScriptScope | undefined;
  #count = 0;

  /** What is compiled is added to `placements`. */
  constructor(
    private readonly script: Script,
    private readonly enabling: Enabling & { readonly probe: ProgramProbe },
    private readonly limits: CollectionLimits,
    private readonly placements: Placement[],
  ) {}

  compile(site: ScriptSite): ScriptedProbe {
    const known = this.#compiled.get(this.#lastScope?.answersAt(site) ?? "");
    if (known) return known;
    const scope = (this.#lastScope = new ScriptScope(this.enabling.probe, site));
    const compiled = this.#compileAt(scope, !site.scope.debugInfoAdvice);
    const answers = scope.answersAt(site);
    if (answers !== undefined) this.#compiled.set(answers, compiled);
    return compiled;
  }

  throwMistakes(): void {
    for (const { error, count } of this.#mistakes.values()) if (count === this.#count) throw error;
  }

  #compileAt(scope: ScriptScope, hasDebugInfo: boolean): ScriptedProbe {
    const { script, enabling, limits } = this;
    const { shared, residence } = script;
    const { textLimit } = shared;
    const mistaken = new Set<Position>();
    const survive = (error: ScriptError, statement: Position): void => {
      if (mistaken.has(statement)) return;
      mistaken.add(statement);
      const earlier = this.#mistakes.get(statement);
      const isTelling = !earlier || (hasDebugInfo && !earlier.hasDebugInfo);
      this.#mistakes.set(statement, {
        ...(isTelling ? { error, hasDebugInfo } : earlier),
        count: (earlier?.count ?? 0) + 1,
      });
    };
    this.#count++;
    shared.operations = 0;
    const { bound, memoryUsed } = script.bind(enabling, { scope, survive, isFinal: true });
    for (const { instructions } of bound)
      for (const instruction of instructionsIn(instructions))
        if ("variable" in instruction) instruction.variable.isSettled = true;

    const nameOf: ScriptScope["name"] = (field) => scope.name(field).slice(0, LONGEST_SITE_NAME);
    const place = (makesRows: boolean): [Placement, Lowering] => {
      const placement = new Placement(bound, residence.bestLevel, makesRows);
      return [placement, new Lowering(placement, { ...residence, limits, textLimit, nameOf })];
    };
    let [placement, lowering] = place(true);
    // The host can take over an aggregation at any site, unlike a variable.
    if (lowering.keySize > residence.keySize) [placement, lowering] = place(false);
    if (placement.misplaced.size > 0 || memoryUsed > residence.spare || lowering.keySize > residence.keySize)
      throw errors.noRoomAtSite(enabling.description.at);
    const { statements: list, precondition, condition, fields } = lowering;
    return {
      statements: {
        list,
        precondition,
        keyRoom: residence.keyRoom,
        textLimit,
        hasOwnVariables: residence.hasOwnVariables,
      },
      condition,
      fields,
      script: { number: this.placements.push(placement) - 1, values: [...valuesToRelocate(placement).values()] },
    };
  }
}
