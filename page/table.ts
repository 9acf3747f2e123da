// Only the rows in sight exist. No element can be as tall as millions of rows, so the scroll bar gives a proportion.

import type { Row } from "../host/ui/view/protocol.js";
import { type Ask, Loader } from "./api.js";
import { inkOf } from "./colors.js";
import { byId, element, onResize, swatch } from "./dom.js";
import { clamp, counted, grouped, secondsText } from "./format.js";
import { onChange, overview, state, update } from "./state.js";

/** As in the style sheet. */
const ROW_HEIGHT = 22;
const MAX_HEIGHT = 4_000_000;

function rowElement({ frame, time, tid, tracepoint, name, kind, values }: Row): HTMLElement {
  const ariaSelected = String(frame === state.frame);
  return element(
    "div",
    { className: "row", role: "option", ariaSelected, onclick: () => update({ frame }) },
    ...[String(frame), secondsText(time), String(tid)].map((text) => element("span", "quiet", text)),
    element(
      "span",
      { title: `${name}\ntracepoint ${tracepoint}` },
      swatch(inkOf(name)),
      name,
      element("span", "quiet", kind && ` ${kind}`),
    ),
    element("span", {}, values),
  );
}

export class Table {
  readonly #scroller = byId("rows-scroller");
  readonly #loader = new Loader(byId("snapshots"));
  readonly #counter = new Loader(byId("lower"));
  #rows: readonly Row[] = [];
  #total = 0;
  /** The rank of the top row. The wheel may leave a fraction. */
  #first = 0;
  #expectedScroll = 0;
  /** The choice has changed, and the table has not yet moved to it. */
  #isBehind = true;

  start(): void {
    this.#scroller.onscroll = () => this.#followScrollBar();
    this.#scroller.addEventListener("wheel", (event) => this.#followWheel(event), { passive: false });
    this.#count();
    onChange(["where"], (given) => {
      this.#first = 0;
      this.#isBehind = state.where === "" || "frame" in given;
      this.#draw([]);
      this.#count();
      this.#load();
    });
    onChange(["overview"], () => {
      this.#count({ isRecount: true });
      this.#load();
    });
    // The first pass over the trace may find chunks that are damaged.
    onChange(["outline"], () => state.outline?.damage.length && this.#count());
    onChange(["theme"], () => this.#draw(this.#rows));
    onChange(["frame"], () => {
      this.#draw(this.#rows);
      if (this.#rows.slice(0, this.#capacity).some(({ frame }) => frame === state.frame) && !this.#isBehind) return;
      this.#isBehind = true;
      this.#load();
    });
    onResize(this.#scroller, () => this.#load());
  }

  get #capacity(): number {
    return Math.max(1, Math.floor(this.#scroller.clientHeight / ROW_HEIGHT));
  }

  get #lastFirst(): number {
    return Math.max(0, this.#total - this.#capacity);
  }

  get #scrollRange(): number {
    return this.#scroller.scrollHeight - this.#scroller.clientHeight;
  }

  /** A recount leaves the old number up, so that the scroll bar stays where it is. */
  #count({ isRecount = false } = {}): void {
    const { where } = state;
    const { frames, frameLimit } = overview();
    byId("snapshots").style.setProperty("--frame-digits", `${String(frameLimit).length}ch`);
    const show = (total: number, more: string): void => {
      const all = counted(where === "" && more === "" ? total : frames, "snapshot");
      byId("count").textContent = where === "" ? all : `${grouped(total)}${more} of ${all}`;
      this.#total = total;
      this.#placeScrollBar();
    };
    if (!isRecount) show(where === "" ? frames : 0, "…");
    this.#counter.load(async (ask) =>
      show(await ask("count", { where }, (soFar) => isRecount || show(soFar, "…")), ""),
    );
  }

  #placeScrollBar(): void {
    const { clientHeight } = this.#scroller;
    byId("rows").style.height = `${clientHeight}px`;
    byId("rows-height").style.height = `${clientHeight + Math.min(MAX_HEIGHT, this.#lastFirst * ROW_HEIGHT)}px`;
    this.#scroller.scrollTop = (this.#first / (this.#lastFirst || 1)) * this.#scrollRange;
    this.#expectedScroll = this.#scroller.scrollTop;
  }

  #followScrollBar(): void {
    const { scrollTop } = this.#scroller;
    if (scrollTop === this.#expectedScroll || this.#scrollRange === 0) return;
    this.#expectedScroll = scrollTop;
    this.#scrollTo((scrollTop / this.#scrollRange) * this.#lastFirst);
  }

  #followWheel(event: WheelEvent): void {
    if (event.ctrlKey) return;
    event.preventDefault();
    this.#scrollTo(this.#first + event.deltaY / ROW_HEIGHT);
  }

  #scrollTo(first: number): void {
    const before = Math.round(this.#first);
    this.#first = clamp(first, 0, this.#lastFirst);
    this.#isBehind = false;
    if (Math.round(this.#first) !== before) this.#load();
  }

  /** A near one is brought just into sight, and a far one to the middle. */
  async #catchUp(ask: Ask, frame: number): Promise<void> {
    const rank = await ask("rank", { where: state.where, frame });
    const atBottom = rank - this.#capacity + 1;
    const isNear = Math.abs(rank - this.#first) < 2 * this.#capacity;
    const first = isNear ? clamp(this.#first, atBottom, rank) : rank - this.#capacity / 2;
    this.#first = clamp(first, 0, Math.max(this.#lastFirst, atBottom));
  }

  #load(): void {
    if (state.tab !== "snapshots") return this.#loader.cancel();
    this.#loader.load(async (ask) => {
      const { where, frame } = state;
      if (this.#isBehind && frame !== undefined) await this.#catchUp(ask, frame);
      this.#placeScrollBar();
      const asks = { where, first: Math.round(this.#first), count: this.#capacity + 1 };
      this.#draw(await ask("rows", asks, (soFar) => this.#draw(soFar)));
      this.#isBehind = false;
      if (this.#rows.length > 0) return;
      this.#loader.say(where === "" ? "This trace has no snapshots." : "No snapshot passes the filter.");
    });
  }

  #draw(rows: readonly Row[]): void {
    if (rows !== this.#rows) this.#loader.say("");
    this.#rows = rows;
    byId("rows").replaceChildren(...rows.map(rowElement));
  }
}
