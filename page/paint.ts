import type { Slice, Wait } from "../host/ui/view/protocol.js";
import { fillOf, inkOf, themed } from "./colors.js";
import { clamp, grouped, ticksIn } from "./format.js";
import { state } from "./state.js";
import {
  AXIS_HEIGHT,
  GUTTER,
  LEVEL_HEIGHT,
  MARKS_HEIGHT,
  namesOf,
  PADDING,
  type Scene,
  stripHeight,
  type Track,
  trackOf,
} from "./tracks.js";

const LINE_HEIGHT = 13;
const MARK_WIDTH = 2;
/** Leaves no gap to the next cell, wherever in its own the mark starts. */
const CROWD_WIDTH = 3;
const LOSS_BAR_HEIGHT = 4;
const OPACITY = { grid: 0.5, unmatched: 0.25, wash: 0.14 };
const LEAST_LETTERS = 3;
const LEAST_MARK_SHARE = 0.45;

/** Draws one scene. */
export class Painter {
  readonly #pen: CanvasRenderingContext2D;
  readonly #colors = { text: themed("text"), quiet: themed("quiet"), rule: themed("rule"), paper: themed("paper") };
  readonly #stripColors = { sampled: themed("sampled"), blocked: themed("blocked"), preempted: themed("preempted") };
  readonly #letterWidth: number;

  constructor(
    canvas: HTMLCanvasElement,
    private readonly scene: Scene,
  ) {
    const { width, height } = scene.size;
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    this.#pen = canvas.getContext("2d")!;
    this.#pen.scale(devicePixelRatio, devicePixelRatio);
    this.#pen.font = `11px ${themed("mono")}`;
    this.#pen.textBaseline = "middle";
    this.#letterWidth = this.#pen.measureText("m").width;
  }

  /** `dragged` is the stretch of pixels that is being chosen to zoom to. */
  paint(dragged: readonly [number, number] | undefined): void {
    const { scene } = this;
    const { width, height } = scene.size;
    const ticks = ticksIn(scene.window, scene.plotWidth);
    for (const { time } of ticks) this.#box(this.#colors.rule, Math.round(scene.xOf(time)), 0, 1, height, OPACITY.grid);
    const marks = scene.tracks.flatMap((track) => scene.contentsOf(track).marks);
    const busiest = marks.reduce((most, [, , , count]) => Math.max(most, count), 1);
    for (const track of scene.tracks) this.#track(track, busiest);

    this.#box(this.#colors.paper, 0, 0, width, AXIS_HEIGHT);
    this.#box(this.#colors.rule, 0, AXIS_HEIGHT - 1, width, 1);
    this.#box(this.#colors.rule, GUTTER - 1, 0, 1, height);
    this.#text(this.#colors.quiet, "Thread", 2 * PADDING, AXIS_HEIGHT / 2);
    for (const { time, label } of ticks) {
      this.#box(this.#colors.rule, Math.round(scene.xOf(time)), 0, 1, AXIS_HEIGHT);
      this.#text(this.#colors.quiet, label, scene.xOf(time) + PADDING, AXIS_HEIGHT / 2);
    }
    this.#losses();
    this.#chosen();
    if (dragged) this.#box(themed("accent"), dragged[0], 0, dragged[1] - dragged[0], height, OPACITY.wash);
  }

  #box(color: string, x: number, y: number, width: number, height: number, opacity = 1): void {
    this.#pen.globalAlpha = opacity;
    this.#pen.fillStyle = color;
    this.#pen.fillRect(x, y, width, height);
    this.#pen.globalAlpha = 1;
  }

  #text(color: string, text: string, x: number, y: number, room?: number): void {
    const letters = Math.floor((room ?? Infinity) / this.#letterWidth);
    if (letters < LEAST_LETTERS) return;
    this.#pen.fillStyle = color;
    this.#pen.fillText(text.length > letters ? `${text.slice(0, letters - 1)}…` : text, x, y, room);
  }

  /** The part of a stretch of time that is in sight, at least a pixel wide. */
  #span(from: number, to: number): { x: number; width: number } | undefined {
    const { scene } = this;
    if (to < scene.window.from || from > scene.window.to) return undefined;
    const pixelOf = (time: number): number => Math.round(clamp(scene.xOf(time), GUTTER, scene.size.width));
    return { x: pixelOf(from), width: Math.max(1, pixelOf(to) - pixelOf(from)) };
  }

  #track(track: Track, busiest: number): void {
    const { scene } = this;
    const { levels, marks } = scene.contentsOf(track);
    const { thread } = track;
    const top = scene.topOf(track);
    this.#box(this.#colors.rule, 0, top + track.height - 1, scene.size.width, 1);
    levels.forEach((level, depth) => level.forEach((slice) => this.#slice(slice, scene.levelTop(track, depth))));

    const strip = stripHeight(thread);
    this.#strip(track, top + PADDING, strip - 1);

    const room = thread.levels > 0 ? MARKS_HEIGHT - 1 : track.height - strip - 2 * PADDING;
    for (const [time, name, , count] of marks) {
      const span = this.#span(time, time);
      // A mark grows with the number of snapshots that it stands for.
      const height = room * (LEAST_MARK_SHARE + ((1 - LEAST_MARK_SHARE) * count) / busiest);
      if (span)
        this.#box(
          inkOf(scene.picture!.names[name]!),
          span.x,
          top + PADDING + strip + room - height,
          count > 1 ? CROWD_WIDTH : MARK_WIDTH,
          height,
        );
    }
    // The name stays in sight for as long as its track does.
    const lowest = top + track.height - 2 * (LINE_HEIGHT + PADDING);
    const line = clamp(AXIS_HEIGHT, top, lowest) + PADDING + LINE_HEIGHT / 2;
    const [name, aside] = namesOf(thread);
    this.#text(this.#colors.text, name, 2 * PADDING, line);
    this.#text(this.#colors.quiet, aside, 2 * PADDING, line + LINE_HEIGHT, GUTTER - 2 * PADDING - 1);
  }

  /** Samples go first, so that they hide no wait. */
  #strip(track: Track, top: number, height: number): void {
    const { samples, waits } = this.scene.contentsOf(track);
    for (const [time, , , count] of samples) {
      const span = this.#span(time, time);
      const width = count > 1 ? CROWD_WIDTH : MARK_WIDTH;
      if (span) this.#box(this.#stripColors.sampled, span.x, top, width, height);
    }
    for (const wait of waits) this.#wait(wait, top, height);
  }

  /** Short waits fill as much of the height as they do of their time: blocked from below, and preempted from above. */
  #wait([start, end, place, frame, waited, , matches, isPreempted]: Wait, top: number, room: number): void {
    const { scene } = this;
    const span = this.#span(start, end);
    if (!span) return;
    const width = Math.max(MARK_WIDTH, span.width);
    const pixels = scene.xOf(start + waited) - scene.xOf(start);
    const height = Math.max(1, room * Math.min(1, pixels / Math.max(MARK_WIDTH, scene.xOf(end) - scene.xOf(start))));
    const color = isPreempted ? this.#stripColors.preempted : this.#stripColors.blocked;
    const isWide = width > CROWD_WIDTH;
    const y = isPreempted ? top : top + room - height;
    this.#box(color, span.x, y, isWide ? width - 1 : width, height, matches ? 1 : OPACITY.unmatched);
    const label = isPreempted ? "preempted" : place === null ? "" : scene.picture!.names[place]!;
    this.#text(
      matches ? this.#colors.text : this.#colors.quiet,
      label,
      span.x + PADDING,
      top + room / 2,
      width - 2 * PADDING,
    );
    if (frame !== state.frame || !isWide) return;
    this.#pen.strokeStyle = this.#colors.text;
    this.#pen.strokeRect(span.x + 0.5, top + 0.5, width - 2, room - 1);
  }

  #slice([start, end, nameIndex, frame, , calls, matches]: Slice, top: number): void {
    const span = this.#span(start, end);
    if (!span) return;
    const name = this.scene.picture!.names[nameIndex]!;
    const isWide = calls === 1 && span.width > MARK_WIDTH;
    const width = isWide ? span.width - 1 : span.width;
    this.#box(fillOf(name), span.x, top, width, LEVEL_HEIGHT - 1, matches ? 1 : OPACITY.unmatched);
    if (!isWide) return;
    const color = matches ? this.#colors.text : this.#colors.quiet;
    this.#text(color, name, span.x + PADDING, top + LEVEL_HEIGHT / 2, width - PADDING);
    if (frame !== state.frame && !state.details?.otherEnds.some((end) => end.frame === frame)) return;
    this.#pen.strokeStyle = this.#colors.text;
    this.#pen.strokeRect(span.x + 0.5, top + 0.5, width - 1, LEVEL_HEIGHT - 2);
  }

  #losses(): void {
    const color = themed("problem");
    const { height } = this.scene.size;
    for (const { from, to, lost } of this.scene.picture?.losses ?? []) {
      const span = this.#span(from, to);
      if (!span) continue;
      this.#box(color, span.x, AXIS_HEIGHT, span.width, height, OPACITY.wash);
      this.#box(color, span.x, AXIS_HEIGHT - LOSS_BAR_HEIGHT, Math.max(MARK_WIDTH, span.width), LOSS_BAR_HEIGHT);
      const label = `${grouped(lost)} lost`;
      const hasRoom = span.width > (label.length + 1) * this.#letterWidth;
      if (hasRoom) this.#text(color, label, span.x + PADDING, height - LEVEL_HEIGHT / 2);
    }
  }

  #chosen(): void {
    const { scene } = this;
    const { details } = state;
    const span = details && this.#span(details.time, details.time);
    if (!span) return;
    const color = themed("accent");
    this.#box(color, span.x, 0, 1, scene.size.height);
    const track = trackOf(scene.tracks, details);
    if (!track || scene.topOf(track) < AXIS_HEIGHT) return;
    this.#pen.fillStyle = color;
    this.#pen.fill(new Path2D(`M${span.x + 0.5} ${scene.topOf(track)} h5 l-5 7 l-5 -7 z`));
  }
}
