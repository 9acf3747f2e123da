import type { LatencyHistogram, Latencies, LatencyKind } from "../host/ui/view/protocol.js";
import { GESTURE_MS, Loader } from "./api.js";
import { inkOf } from "./colors.js";
import { byId, element, hideTooltip, setOptions, showTooltip, swatch } from "./dom.js";
import { counted, durationText, percentText } from "./format.js";
import { overview, state, update, watch } from "./state.js";
import { shownWindow, ZOOM_KEYS } from "./zoom.js";

const AT_A_TIME = 12;
const MOST = 480;

const NOUNS: Record<LatencyKind, string> = { calls: "call", waits: "wait", intervals: "interval" };

const LABELS: Record<LatencyKind, string> = {
  calls: "Duration of calls",
  waits: "Duration of waits",
  intervals: "Time between a thread's snapshots",
};

function barElements({ name, count, bars }: LatencyHistogram, noun: string): HTMLElement[] {
  const tallest = Math.max(...bars.map((bar) => bar.count));
  return bars.map((bar) => {
    const share = `${counted(bar.count, noun)}, ${percentText(bar.count, count)}`;
    const text = `${durationText(bar.from)} to ${durationText(bar.to)}\n${share}`;
    const fill = element("i", {});
    // One slow call among a million must still be seen.
    fill.style.height = bar.count > 0 ? `max(3px, ${(100 * bar.count) / tallest}%)` : "0";
    fill.style.background = inkOf(name);
    const onclick = (): void => void (bar.frame === null || update({ frame: bar.frame }));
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

export function startLatency(): void {
  const kind = byId<HTMLSelectElement>("latency-kind");
  const loader = new Loader(byId("latency"));
  let count = AT_A_TIME;

  function showMore(): void {
    count += AT_A_TIME;
    refresh();
  }

  function refresh(): void {
    if (state.tab !== "latency") return loader.cancel();
    const { hasCalls, flames } = overview();
    const hasWaits = flames.includes("waits");
    const offered = (Object.keys(LABELS) as LatencyKind[]).filter((each) => each !== "waits" || hasWaits);
    const of =
      offered.find((each) => each === state.latency) ?? (hasCalls ? "calls" : hasWaits ? "waits" : "intervals");
    setOptions(
      kind,
      offered.map((each) => [each, LABELS[each]]),
    );
    kind.value = of;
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
      else if (latencies.histograms.length === 0)
        loader.say(`No ${NOUNS[of]} ${state.where && "that passes the filter "}ends in this stretch of time.`);
    }, GESTURE_MS);
  }

  kind.onchange = () => update({ latency: kind.value });
  watch([...ZOOM_KEYS, "where", "tab", "latency", "theme"], refresh);
}
