import type { ThreadSummary, Timeline, TimelineKind } from "../host/ui/view/protocol.js";
import { type Ask, GESTURE_MS, Loader } from "./api.js";
import { byId, hideTooltip, onResize, showTooltip } from "./dom.js";
import { counted, durationText, secondsText } from "./format.js";
import { Painter } from "./paint.js";
import { onChange, overview, state, update, watch } from "./state.js";
import {
  AXIS_HEIGHT,
  GUTTER,
  isGoroutine,
  layOutTracks,
  type Picture,
  Scene,
  taskNounOf,
  type Track,
  trackOf,
} from "./tracks.js";
import { followWheel, panBy, shownWindow, withMargin, ZOOM_KEYS, zoomTo, zoomToCall, zoomToChosen } from "./zoom.js";

/** A pointer that moves less than this has clicked. */
const CLICK_PIXELS = 4;

interface Drag {
  kind: "click" | "pan" | "choose";
  readonly choosesSpan: boolean;
  readonly startX: number;
  readonly startY: number;
  x: number;
  y: number;
}

function threadCountText(threads: readonly ThreadSummary[]): string {
  const goroutines = threads.filter(isGoroutine).length;
  const text = counted(threads.length - goroutines, "thread");
  return goroutines === 0
    ? text
    : `${goroutines < threads.length ? `${text}, ` : ""}${counted(goroutines, taskNounOf(threads.find(isGoroutine)!))}`;
}

export class TimelinePanel {
  readonly #scroller = byId("tracks");
  readonly #canvas = byId<HTMLCanvasElement>("tracks-canvas");
  readonly #loader = new Loader(byId("timeline"));
  #tracks: readonly Track[] = [];
  #of: TimelineKind = "snapshots";
  #picture: Picture | undefined;
  #drag: Drag | undefined;
  #paintRequest = 0;

  start(): void {
    const outliner = new Loader(byId("left"));
    this.#loader.say("Reading the trace…");
    watch(["overview"], () => {
      const { hasCalls, flames } = overview();
      byId("waits-legend").hidden = !flames.includes("waits");
      outliner.load(async (ask) => {
        if (this.#of === "snapshots") await this.#outline(ask, "snapshots", hasCalls);
        if (hasCalls) await this.#outline(ask, "calls", false);
      });
    });
    onChange([...ZOOM_KEYS, "where"], () => this.#refresh());
    onChange(["theme", "frame"], () => this.#paint());
    onChange(["details", "outline"], () => this.#revealThread());
    onResize(this.#scroller, () => this.#refresh());
    this.#scroller.onscroll = () => this.#refresh();
    this.#listenToPointer();
  }

  /** Pairing calls takes a while on a large trace, so its snapshots are drawn first. */
  async #outline(ask: Ask, of: TimelineKind, isPairing: boolean): Promise<void> {
    const outline = await ask("outline", { of });
    this.#of = of;
    this.#tracks = layOutTracks(outline.threads);
    byId("tracks-height").style.height = `${this.#tracks.reduce((sum, track) => sum + track.height, AXIS_HEIGHT)}px`;
    byId("pairing").hidden = !isPairing;
    update({ outline, wholeRun: withMargin(outline.span) });
  }

  get #scene(): Scene {
    const { clientWidth: width, clientHeight: height, scrollTop } = this.#scroller;
    return new Scene(this.#tracks, shownWindow(), { width, height, scrollTop }, this.#picture);
  }

  #paint(): void {
    cancelAnimationFrame(this.#paintRequest);
    this.#paintRequest = requestAnimationFrame(() => {
      const drag = this.#drag;
      new Painter(this.#canvas, this.#scene).paint(drag?.kind === "choose" ? [drag.startX, drag.x] : undefined);
    });
  }

  #refresh(): void {
    const { tracks, window, plotWidth } = this.#scene;
    this.#paint();
    if (!state.outline) return;
    const stretch = ` · ${durationText(window.to - window.from)} from ${secondsText(Math.max(0, window.from))} s`;
    byId("window").textContent = `${threadCountText(state.outline.threads)}${state.zoom ? stretch : ""}`;
    const first = tracks[0]?.index ?? 0;
    const show = (timeline: Timeline): void => {
      this.#picture = { ...timeline, first };
      this.#loader.say(this.#tracks.length > 0 ? "" : "No thread has a snapshot.");
      this.#paint();
    };
    const asks = { ...window, of: this.#of, where: state.where, width: plotWidth, first, count: tracks.length };
    this.#loader.load(async (ask) => show(await ask("timeline", asks, show)), this.#picture ? GESTURE_MS : 0);
  }

  #revealThread(): void {
    const track = state.details && trackOf(this.#tracks, state.details);
    if (track && !this.#scene.tracks.includes(track)) this.#scroller.scrollTop = track.top;
    this.#paint();
  }

  #listenToPointer(): void {
    const canvas = this.#canvas;
    canvas.addEventListener("wheel", (event) => this.#followWheel(event), { passive: false });
    canvas.onpointerdown = ({ button, pointerId, offsetX: x, offsetY: y, shiftKey }) => {
      if (button !== 0) return;
      canvas.setPointerCapture(pointerId);
      this.#drag = { kind: "click", choosesSpan: shiftKey || y < AXIS_HEIGHT, startX: x, startY: y, x, y };
    };
    canvas.onpointermove = (event) => (this.#drag ? this.#followDrag(this.#drag, event) : this.#hover(event));
    canvas.onpointerup = () => this.#drag && this.#endDrag(this.#drag);
    canvas.onpointercancel = () => (this.#drag = undefined);
    canvas.onpointerleave = hideTooltip;
    canvas.ondblclick = ({ offsetX, offsetY }) => {
      const hit = this.#scene.hitAt(offsetX, offsetY);
      if (hit?.call) zoomToCall(hit.call);
      else if (hit?.frame !== undefined) zoomToChosen();
    };
  }

  /** Over the threads' names, the wheel is left to scroll. */
  #followWheel(event: WheelEvent): void {
    const { offsetX } = event;
    if (offsetX < GUTTER) return;
    followWheel(event, this.#scene.plotWidth, this.#scene.timeAt(offsetX));
  }

  #hover(event: PointerEvent): void {
    const hit = this.#scene.hitAt(event.offsetX, event.offsetY);
    this.#canvas.style.cursor = hit?.frame === undefined ? "" : "pointer";
    showTooltip(event, hit?.text ?? "");
  }

  #followDrag(drag: Drag, { offsetX: x, offsetY: y }: PointerEvent): void {
    if (drag.kind === "click" && Math.hypot(x - drag.startX, y - drag.startY) < CLICK_PIXELS) return;
    drag.kind = drag.choosesSpan ? "choose" : "pan";
    hideTooltip();
    if (drag.kind === "pan") {
      panBy((drag.x - x) / this.#scene.plotWidth);
      this.#scroller.scrollTop += drag.y - y;
    }
    Object.assign(drag, { x, y });
    this.#paint();
  }

  #endDrag({ kind, startX, x, y }: Drag): void {
    const scene = this.#scene;
    this.#drag = undefined;
    this.#paint();
    if (kind === "choose") zoomTo({ from: scene.timeAt(Math.min(startX, x)), to: scene.timeAt(Math.max(startX, x)) });
    const frame = kind === "click" ? scene.hitAt(x, y)?.frame : undefined;
    if (frame !== undefined) update({ frame });
  }
}
