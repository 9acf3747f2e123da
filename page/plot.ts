import type uPlot from "uplot";
import type { PlotPoint } from "../host/ui/view/protocol.js";
import { GESTURE_MS, Loader } from "./api.js";
import { drawChart, ownScalesIn, zoomByWheel } from "./chart.js";
import { inkOf } from "./colors.js";
import { byId, element, onEnter, onResize, setOptions, swatch } from "./dom.js";
import { onChange, overview, state, update, watch } from "./state.js";
import { GUTTER } from "./tracks.js";
import { shownWindow, ZOOM_KEYS } from "./zoom.js";

/** It has no snapshots, so asking for it only checks the expression. */
const BEFORE_THE_RUN = { from: -2, to: -1, width: 1, where: "" };

export function addPlot(expression: string): void {
  update({ plots: [...new Set([...state.plots, expression])], tab: "plot" });
}

function chip(expression: string, hasOwnScale: boolean): HTMLElement {
  const onclick = (): void => update({ plots: state.plots.filter((plot) => plot !== expression) });
  return element(
    "button",
    { className: "chip", title: "Remove", onclick },
    swatch(inkOf(expression)),
    expression,
    element("span", "quiet", hasOwnScale ? " on its own scale" : ""),
    " ×",
  );
}

export function startPlot(): void {
  const box = byId("plot-chart");
  const input = byId<HTMLInputElement>("plot-expression");
  const loader = new Loader(byId("plot"));
  const series = new Map<string, readonly PlotPoint[]>();
  let chart: uPlot | undefined;

  function draw(): void {
    chart?.destroy();
    const drawn = new Map([...series].filter(([, points]) => points.length > 0));
    const ownScales = ownScalesIn(drawn);
    const chips = state.plots.map((plot) => chip(plot, ownScales.includes(plot)));
    // A search redraws often, and a chip that is replaced loses a click.
    const list = byId("plot-series");
    const isSame = chips.length === list.children.length && chips.every((it, at) => it.isEqualNode(list.children[at]!));
    if (!isSame) list.replaceChildren(...chips);
    chart = drawn.size > 0 && state.tab === "plot" ? drawChart(box, drawn) : undefined;
  }

  function refresh(): void {
    for (const expression of series.keys()) if (!state.plots.includes(expression)) series.delete(expression);
    draw();
    if (state.tab !== "plot") return loader.cancel();
    loader.load(async (ask) => {
      loader.say("");
      const picture = { ...shownWindow(), where: state.where, width: Math.max(1, box.clientWidth - GUTTER) };
      for (const expression of state.plots) {
        const show = (points: readonly PlotPoint[]): void => {
          series.set(expression, points);
          draw();
        };
        show(await ask("plot", { ...picture, expression }, show));
      }
      if (state.plots.length === 0)
        loader.say("Type a value or an expression above, or press “plot” beside a variable.");
      else if (!chart) loader.say("No snapshot in this stretch of time has the value.");
    }, GESTURE_MS);
  }

  watch(["overview"], () =>
    setOptions(
      byId<HTMLDataListElement>("plot-suggestions"),
      overview().numbers.map((value) => [value, ""]),
    ),
  );
  zoomByWheel(box);
  onEnter(input, (expression) => {
    if (expression === "") return refresh();
    // A mistake stays in the field, to be mended.
    loader.load(async (ask) => {
      await ask("plot", { ...BEFORE_THE_RUN, expression });
      input.value = "";
      addPlot(expression);
    });
  });
  onChange([...ZOOM_KEYS, "where", "plots", "tab"], refresh);
  onChange(["theme"], draw);
  onChange(["details"], () => chart?.redraw(false));
  // The list above may wrap as a search goes on, and a change of height needs no new search.
  let width: number | undefined;
  onResize(box, () => {
    if (box.clientWidth === width) return draw();
    width = box.clientWidth;
    refresh();
  });
}
