// What a saved tracepoint was typed as.

import { collectedBy, STEPPING } from "../../../command/gdb-files/actions.js";
import { lineOf, unabbreviated } from "../../../command/gdb-files/lines.js";
import { tracepointText } from "../../../command/gdb-files/tracepoint-text.js";
import { splitAtCommas } from "../../../compile/language/outline.js";
import type { Action } from "../../../compile/language/tracepoint.js";
import { hex } from "../../../model/address.js";
import { meantPassCount } from "../recording/twins.js";
import { orNothing } from "./loading.js";
import { type SavedLocation, sourcesOf } from "./tfile.js";

/** What is collected at a hit, and at a step. An expression that only GDB can parse is left out. */
export function actionsOf(location: SavedLocation): { hit: Action[]; step: Action[] } {
  const actions = { hit: new Array<Action>(), step: new Array<Action>() };
  const commands = sourcesOf(location, "cmd").map((text) => text.trim());
  // An export of ours has all that a hit collected in comments, and in actions only what GDB would take.
  const isOurs = commands.some((text) => text.startsWith("# "));
  let block: keyof typeof actions = "hit";
  for (const text of commands) {
    const { word, rest } = lineOf(isOurs && block === "hit" ? text.replace(/^# |^collect .*/, "") : text, "");
    if (unabbreviated(word, STEPPING)) block = "step";
    else if (word === "end") block = "hit";
    else if (unabbreviated(word, ["col|lect"])) {
      for (const item of splitAtCommas(rest.replace(/^\/s\d*/, "")))
        actions[block].push(...(orNothing(() => collectedBy(item)) ?? []));
    }
  }
  return actions;
}

export function textOf(location: SavedLocation): string {
  const { address, stepCount } = location;
  const passCount = meantPassCount(location.passCount);
  const [[place = `*${hex(address)}`], [condition]] = [sourcesOf(location, "at"), sourcesOf(location, "cond")];
  return tracepointText({ place, condition, shown: actionsOf(location).hit, passCount, stepCount });
}
