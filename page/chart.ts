// Draws values over time, on the same axis as the timeline above.

import uPlot from "uplot";
import type { PlotPoint } from "../host/ui/view/protocol.js";
import { inkOf, themed } from "./colors.js";
import { hideTooltip, showTooltip } from "./dom.js";
import { clamp, secondsText, ticksIn } from "./format.js";
import { state, update } from "./state.js";
import { GUTTER } from "./tracks.js";
import { followWheel, shownWindow, zoomTo } from "./zoom.js";

/** Of the points whose stems are as near as each other, this favours the one whose tip is nearest. */
const TIP_WEIGHT = 0.05;
const DRAG_PIXELS = 4;
/** With more than this many points to a pixel, dots would hide the line. */
const MOST_DOTS_A_PIXEL = 0.3;
/** As many as fit beside the axis. */
const AXIS_DIGITS = 10;
const MOST_RATIO_ON_A_SCALE = 30;
const OWN_SCALE_DASH = [4, 3];

/** By expression. */
export type Series = ReadonlyMap<string, readonly PlotPoint[]>;

const magnitudeOf = (points: readonly PlotPoint[]): number =>
  points.reduce((most, [, value]) => Math.max(most, Math.abs(value)), 0);

/** The series that would flatten the first, or lie flat beside it. Each has a scale of its own, without an axis. */
export function ownScalesIn(series: Series): string[] {
  const [first = 0] = Array.from(series.values(), magnitudeOf).filter((magnitude) => magnitude > 0);
  const isApart = (magnitude: number): boolean =>
    magnitude > 0 && Math.max(magnitude / first, first / magnitude) > MOST_RATIO_ON_A_SCALE;
  return [...series].flatMap(([expression, points]) => (isApart(magnitudeOf(points)) ? [expression] : []));
}

const medianOf = (points: readonly PlotPoint[]): number =>
  Float64Array.from(points, ([, value]) => value).sort()[Math.floor(points.length / 2)]!;

/** A point is as near as its stem, which runs to its series' usual level. So a spike takes a click anywhere along it. */
function nearestPoint(chart: uPlot, series: Series, { offsetX, offsetY }: MouseEvent): [string, PlotPoint] | undefined {
  let best: [string, PlotPoint] | undefined;
  let least = Infinity;
  for (const [index, [expression, points]] of [...series].entries()) {
    // The chart's first series is time.
    const scale = chart.series[index + 1]!.scale!;
    const root = chart.valToPos(medianOf(points), scale);
    for (const point of points) {
      const [x, tip] = [chart.valToPos(point[0], "x"), chart.valToPos(point[1], scale)];
      const onStem = clamp(offsetY, Math.min(root, tip), Math.max(root, tip));
      const distance = Math.hypot(x - offsetX, onStem - offsetY) + TIP_WEIGHT * Math.abs(tip - offsetY);
      if (distance < least) [best, least] = [[expression, point], distance];
    }
  }
  return best;
}

/** The box listens, since each zoom replaces its chart. */
export function zoomByWheel(box: HTMLElement): void {
  const react = (event: WheelEvent): void => {
    const { from, to } = shownWindow();
    const [x, width] = [event.clientX - box.getBoundingClientRect().left - GUTTER, box.clientWidth - GUTTER];
    if (x >= 0) followWheel(event, width, from + ((to - from) * x) / width);
  };
  box.addEventListener("wheel", react, { passive: false });
}

function markChosen(chart: uPlot): void {
  const { from, to } = shownWindow();
  const time = state.details?.time ?? NaN;
  if (!(time >= from && time <= to)) return;
  chart.ctx.fillStyle = themed("accent");
  chart.ctx.fillRect(Math.round(chart.valToPos(time, "x", true)), chart.bbox.top, devicePixelRatio, chart.bbox.height);
}

function zoomToSelection(chart: uPlot): void {
  const { left, width } = chart.select;
  // A chart that is destroyed during a drag goes on telling of its selection, at every later click on the page.
  if (width > 0 && chart.root.isConnected)
    zoomTo({ from: chart.posToVal(left, "x"), to: chart.posToVal(left + width, "x") });
}

function axisText(value: number): string {
  const text = String(Number(value.toPrecision(AXIS_DIGITS)));
  return text.length > AXIS_DIGITS + 1 ? value.toExponential(4) : text;
}

/** Its axes are that of time and that of values. */
export function optionsFor(series: Series, width: number, height: number): uPlot.Options {
  const window = shownWindow();
  const ticks = ticksIn(window, width - GUTTER);
  const ownScales = ownScalesIn(series);
  const rule = { stroke: themed("rule"), width: 1 };
  const axis = { stroke: themed("quiet"), font: `11px ${themed("mono")}`, grid: rule, ticks: { ...rule, size: 4 } };
  return {
    width,
    height,
    padding: [8, 0, 0, 0],
    legend: { show: false },
    cursor: { points: { show: false }, y: false, drag: { setScale: false, dist: DRAG_PIXELS } },
    scales: { x: { time: false, range: [window.from, window.to] } },
    axes: [
      { ...axis, size: 28, splits: ticks.map(({ time }) => time), values: () => ticks.map(({ label }) => label) },
      { ...axis, size: GUTTER, values: (_, values) => values.map(axisText) },
    ],
    series: [
      {},
      ...[...series].map(([expression, points]) => ({
        ...(ownScales.includes(expression) && { scale: `of ${expression}`, dash: OWN_SCALE_DASH }),
        stroke: inkOf(expression),
        spanGaps: true,
        points: { show: points.length < width * MOST_DOTS_A_PIXEL, size: 4, fill: inkOf(expression) },
      })),
    ],
    hooks: { draw: [markChosen], setSelect: [zoomToSelection] },
  };
}

function pointText([expression, [time, value, frame]]: [string, PlotPoint]): string {
  const sign = Math.abs(value) > Number.MAX_SAFE_INTEGER ? "≈" : "=";
  return `${expression} ${sign} ${value}\n#${frame} at ${secondsText(time)} s`;
}

export function drawChart(box: HTMLElement, series: Series): uPlot {
  const tables = [...series.values()].map((points): uPlot.AlignedData => [
    points.map(([time]) => time),
    points.map(([, value]) => value),
  ]);
  const chart = new uPlot(optionsFor(series, box.clientWidth, box.clientHeight), uPlot.join(tables), box);
  chart.over.onmouseleave = hideTooltip;
  chart.over.onmousemove = (event) => {
    const found = nearestPoint(chart, series, event);
    showTooltip(event, found ? pointText(found) : "");
  };
  chart.over.onclick = (event) => {
    const frame = nearestPoint(chart, series, event)?.[1][2];
    if (frame !== undefined) update({ frame });
  };
  return chart;
}
