// The address keeps the user's place, so that a reload, Back and a pasted URL all lead to it.

import { filterProblem, showFilter } from "./filter.js";
import { FIRST_PLACE, onChange, overview, type Place, state, TABS, update } from "./state.js";

/** Browsers refuse to change the address too often. */
const LEAST_INTERVAL_MS = 300;

function placeIn(hash: string): Place {
  const saved = new URLSearchParams(hash.slice(1));
  const number = (name: string): number => Number(saved.get(name) || NaN);
  const index = (name: string): number | undefined =>
    Number.isSafeInteger(number(name)) && number(name) >= 0 ? number(name) : undefined;
  const [from, to] = [number("from"), number("to")];
  const { isHeap, profile } = overview();
  return {
    tab: TABS.find((tab) => tab === saved.get("tab")) ?? (isHeap || profile ? "flame" : "snapshots"),
    where: saved.get("where") ?? "",
    zoom: from < to && Number.isFinite(to - from) ? { from, to } : undefined,
    frame: index("frame"),
    level: index("level"),
    flame: saved.get("flame") ?? undefined,
    latency: saved.get("latency") ?? undefined,
    focus: saved.getAll("focus"),
    plots: saved.getAll("plot"),
    watches: saved.getAll("watch"),
  };
}

function hashOf({ tab, where, zoom, frame, level, flame, latency, focus, plots, watches }: Place): string {
  const named = { tab, where, frame, level, flame, latency, ...zoom, focus, plot: plots, watch: watches };
  const entries = Object.entries(named).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, String(value)]),
  );
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== ""))}`;
}

/** The history gains an entry for each thing that the user does, with all that follows from it. */
export class Address {
  /** The next change starts an entry. */
  #isNewAction = false;
  #lastGesture = "";
  #timer: number | undefined;
  #isBehind = false;
  /** The address that is being gone to. */
  #wanted: string | undefined;

  async start(): Promise<void> {
    await this.#follow();
    onChange(Object.keys(FIRST_PLACE) as (keyof Place)[], () => this.#save());
    addEventListener("popstate", () => void this.#follow());
    const early = { capture: true, passive: true };
    addEventListener("pointerdown", () => this.#begin(""), early);
    addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && this.#begin(""), early);
    addEventListener("wheel", () => this.#begin("wheel"), early);
    addEventListener("keydown", ({ key }) => this.#begin(key === "Enter" ? "" : key), early);
  }

  /** A gesture with a name makes one entry however often it is repeated, as when a key is held down. */
  #begin(gesture: string): void {
    if (gesture !== "" && gesture === this.#lastGesture) return;
    if (this.#isBehind) this.#write();
    this.#lastGesture = gesture;
    this.#isNewAction = true;
  }

  async #follow(): Promise<void> {
    const hash = (this.#wanted = location.hash);
    this.#isBehind = this.#isNewAction = false;
    this.#lastGesture = "";
    const place = placeIn(hash);
    const problem = await filterProblem(place.where);
    if (this.#wanted !== hash) return;
    this.#wanted = undefined;
    update({ ...place, where: problem === "" ? place.where : "" });
    showFilter(place.where, problem);
  }

  #save(): void {
    if (this.#wanted !== undefined) return;
    this.#isBehind = true;
    if (this.#isNewAction || this.#timer === undefined) this.#write();
  }

  #write(): void {
    const hash = hashOf(state);
    this.#isBehind = false;
    if (hash === location.hash) return;
    history[this.#isNewAction ? "pushState" : "replaceState"](null, "", hash);
    this.#isNewAction = false;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      if (this.#isBehind) this.#write();
    }, LEAST_INTERVAL_MS);
  }
}
