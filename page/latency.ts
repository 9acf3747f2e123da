import type { LatencyHistogram, Latencies, LatencyKind, Overview } from "../host/ui/view/protocol.js";
import { GESTURE_MS, Loader } from "./api.js";
import { inkOf } from "./colors.js";
import { byId, element, hideTooltip, showTooltip, swatch } from "./dom.js";
import { counted, durationText, percentText } from "./format.js";
import { state, update, watch } from "./state.js";
import { shownWindow, ZOOM_KEYS } from "./zoom.js";

const AT_A_TIME = 12;
const MOST = 480;

const NOUNS: Record<LatencyKind, string> = { calls: "call", waits: "wait", intervals: "interval" };

function barElements({ name, count, bars }: LatencyHistogram, noun: string): HTMLElement[] {
  const tallest = Math.max(...bars.map((bar) => bar.count));
  return bars.map((bar) => {
    const share = `${counted(bar.count, noun)}, ${percentText(bar.count, count)}`;
    const text = `${durationText(bar.from)} to ${durationText(bar.to)}\n${share}`;
    const fill = element("i", {});
    // One slow call among a million must still be seen.
    fill.style.height = bar.count > 0 ? `max(3px, ${(100 * bar.count) / tallest}%)` : "0";
    fill.style.background = inkOf(name);
    const onclick = (): void => update({ frame: bar.frame ?? state.frame });
    const onmousemove = (event: MouseEvent): void => showTooltip(event, text);
    return element("button", { ariaLabel: text, tabIndex: bar.count > 0 ? 0 : -1, onclick, onmousemove }, fill);
  });
}

function histogramElement(histogram: LatencyHistogram, noun: string): HTMLElement {
  const { name, origin, count, total, least, p50, p99, most, bars } = histogram;
  const [low, high] = [bars[0]!.from, bars.at(-1)!.to];
  const scale = [low, Math.sqrt(Math.max(low, 1) * high), high].map((time) => element("span", {}, durationText(time)));
  const figures = Object.entries({ min: least, p50, p99, max: most }).map(([label, time]) =>
    element("span", {}, element("span", "quiet", `${label} `), durationText(time)),
  );
  return element(
    "figure",
    "histogram",
    element(
      "figcaption",
      { title: `${name}\n${origin}` },
      element("span", {}, swatch(inkOf(name)), element("b", {}, name), element("span", "quiet", ` ${origin}`)),
      element("span", "quiet", `${counted(count, noun)}, mean ${durationText(total / count)}`),
    ),
    element("div", { className: "bars", onmouseleave: hideTooltip }, ...barElements(histogram, noun)),
    element("div", "scale quiet", ...scale),
    element("div", "figures", ...figures),
  );
}

export function startLatency({ hasCalls, flames }: Overview): void {
  const kind = byId<HTMLSelectElement>("latency-kind");
  const loader = new Loader(byId("latency"));
  let count = AT_A_TIME;

  function showMore(): void {
    count += AT_A_TIME;
    refresh();
  }

  function refresh(): void {
    if (state.tab !== "latency") return loader.cancel();
    const of = kind.value as LatencyKind;
    const show = ({ histograms, leftOut }: Latencies): void => {
      const more = element(
        "button",
        { onclick: showMore, hidden: leftOut === 0, disabled: count >= MOST },
        `${leftOut} more…`,
      );
      byId("histograms").replaceChildren(
        ...histograms.map((histogram) => histogramElement(histogram, NOUNS[of])),
        more,
      );
      loader.say("");
    };
    loader.load(async (ask) => {
      const latencies = await ask("latency", { ...shownWindow(), where: state.where, of, count }, show);
      show(latencies);
      if (of === "calls" && !hasCalls) loader.say("This trace has no returns. Trace FUNCTION%return to time calls.");
      else if (latencies.histograms.length === 0) loader.say(`No ${NOUNS[of]} ends in this stretch of time.`);
    }, GESTURE_MS);
  }

  const hasWaits = flames.includes("waits");
  if (!hasWaits) byId("latency-waits").remove();
  kind.value = hasCalls ? "calls" : hasWaits ? "waits" : "intervals";
  kind.onchange = refresh;
  watch([...ZOOM_KEYS, "where", "tab", "theme"], refresh);
}
