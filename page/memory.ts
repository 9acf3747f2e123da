// A heap's bytes over time, above the threads and on their axis.

import uPlot from "uplot";
import { sizeText } from "../host/model/words.js";
import type { HeapCurves, PlotPoint } from "../host/ui/view/protocol.js";
import { GESTURE_MS, Loader } from "./api.js";
import { optionsFor, zoomByWheel } from "./chart.js";
import { themed } from "./colors.js";
import { byId, element, hideTooltip, onResize, showTooltip, swatch } from "./dom.js";
import { bytesText, secondsText } from "./format.js";
import { onChange, update, watch } from "./state.js";
import { GUTTER } from "./tracks.js";
import { shownWindow, ZOOM_KEYS } from "./zoom.js";

/** In the order that they are drawn. */
const MEASURES = [
  { key: "held", label: "held from the system", color: "quiet" },
  { key: "inUse", label: "in use", color: "accent" },
] as const;
/** In hexadecimal, to follow a colour. */
const FILL_OPACITY = "33";
/** Axes of bytes step by powers of two. */
const STEPS = Array.from({ length: 53 }, (_, power) => 2 ** power);
const TICK_PIXELS = 22;
const TICK_DECIMALS = 3;
const HEADROOM = 1.05;

const levelAt = (points: readonly PlotPoint[], time: number): PlotPoint | undefined =>
  points.findLast(([since]) => since <= time);

/** Within the window, with the last level carried on until `until`. */
function tableOf(points: readonly PlotPoint[], until: number): uPlot.AlignedData {
  const { from } = shownWindow();
  const [times, levels] = [points.map(([time]) => Math.max(time, from)), points.map(([, bytes]) => bytes)];
  return times.at(-1)! < until
    ? [
        [...times, until],
        [...levels, levels.at(-1)!],
      ]
    : [times, levels];
}

function optionsOf(box: HTMLElement): uPlot.Options {
  const options = optionsFor(new Map(), box.clientWidth, box.clientHeight);
  const [times, values] = options.axes!;
  return {
    ...options,
    padding: [8, 0, 6, 0],
    scales: { ...options.scales, y: { range: (_, __, most) => [0, Math.max(1, most * HEADROOM)] } },
    axes: [
      { ...times, size: 0, values: () => [], ticks: { show: false } },
      {
        ...values,
        incrs: STEPS,
        space: TICK_PIXELS,
        values: (_, ticks) => ticks.map((tick) => sizeText(tick, TICK_DECIMALS)),
      },
    ],
    series: [
      {},
      ...MEASURES.map(({ color }) => ({
        stroke: themed(color),
        fill: themed(color) + FILL_OPACITY,
        paths: uPlot.paths.stepped!({ align: 1 }),
        spanGaps: true,
        points: { show: false },
      })),
    ],
  };
}

function drawMemory(box: HTMLElement, memory: HeapCurves, until: number): uPlot {
  const chart = new uPlot(optionsOf(box), uPlot.join(MEASURES.map(({ key }) => tableOf(memory[key], until))), box);
  const timeAt = ({ offsetX }: MouseEvent): number => chart.posToVal(offsetX, "x");
  chart.over.onmouseleave = hideTooltip;
  chart.over.onmousemove = (event) => {
    const time = timeAt(event);
    const lines = MEASURES.map(({ key, label }) => `${bytesText(levelAt(memory[key], time)?.[1] ?? 0)} ${label}`);
    showTooltip(event, time < 0 || time > until ? "" : [`${secondsText(time)} s`, ...lines].reverse().join("\n"));
  };
  chart.over.onclick = (event) => {
    const frame = levelAt(memory.inUse, timeAt(event))?.[2];
    if (frame !== undefined) update({ frame });
  };
  return chart;
}

export function startMemory(): void {
  const box = byId("memory-chart");
  const loader = new Loader(byId("memory"));
  let shown: { memory: HeapCurves; until: number } | undefined;
  let chart: uPlot | undefined;

  function draw(): void {
    chart?.destroy();
    chart = shown?.memory.inUse.length ? drawMemory(box, shown.memory, shown.until) : undefined;
  }

  function show(memory: HeapCurves, until: number): void {
    shown = { memory, until };
    draw();
  }

  function refresh(): void {
    draw();
    loader.load(async (ask) => {
      const asks = { ...shownWindow(), width: Math.max(1, box.clientWidth - GUTTER) };
      // Until the replay has come further, no more is known.
      show(await ask("memory", asks, (soFar) => show(soFar, soFar.inUse.at(-1)?.[0] ?? 0)), asks.to);
    }, GESTURE_MS);
  }

  byId("memory").hidden = false;
  zoomByWheel(box);
  watch(["theme"], () => {
    const keys = MEASURES.map(({ label, color }) => element("span", {}, swatch(themed(color)), label));
    byId("memory-legend").replaceChildren(...keys.reverse());
    draw();
  });
  onChange(ZOOM_KEYS, refresh);
  onChange(["details"], () => chart?.redraw(false));
  onResize(box, refresh);
}
