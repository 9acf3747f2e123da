import flamegraph, { type Cell } from "d3-flame-graph";
import { select } from "d3-selection";
import type { Flame, FlameKind, FlameNode, Overview } from "../host/ui/view/protocol.js";
import { GESTURE_MS, Loader } from "./api.js";
import { fillOf, themed } from "./colors.js";
import { byId, element, hideTooltip, onResize, showTooltip } from "./dom.js";
import { bytesText, counted, durationText, percentText, secondsText } from "./format.js";
import { onChange, state, update } from "./state.js";
import { shownWindow, ZOOM_KEYS } from "./zoom.js";

const CELL_HEIGHT = 18;
const ROOT_NAME = "all";
const LACKING = "This trace has no returns and no stacks. Trace FUNCTION%return, or collect $stack.";
const HEAP_KINDS: readonly FlameKind[] = ["peak", "live", "allocated"];

type Kinds = Record<FlameKind, { label: string; amount: (value: number) => string }>;

function kindsOf({ profile }: Overview): Kinds {
  return {
    calls: { label: "Time in calls", amount: durationText },
    stacks: { label: "Snapshots by stack", amount: (value) => counted(value, "snapshot") },
    samples: profile?.isByTime
      ? { label: "Time on a CPU", amount: durationText }
      : { label: `Samples of ${profile?.event}`, amount: (value) => counted(value, "event") },
    waits: { label: "Time off the CPU", amount: durationText },
    peak: { label: "Bytes at the peak", amount: bytesText },
    live: { label: "Bytes live at the end", amount: bytesText },
    allocated: { label: "Bytes allocated", amount: bytesText },
  };
}

function noteOf({ total, time, uncertain, isCut }: Flame, of: FlameKind, amount: string): string {
  return [
    total > 0 && `${amount} in all${time === undefined ? "" : `, at ${secondsText(time)} s`}.`,
    uncertain && `Records are missing, so ${bytesText(uncertain)} more may be live.`,
    state.where !== "" && HEAP_KINDS.includes(of) && "The filter does not apply.",
    isCut
      ? "Paths that are too many or too deep count only towards their callers."
      : total > 0 && "Click to go in or out.",
  ]
    .filter(Boolean)
    .join(" ");
}

interface Box extends Omit<FlameNode, "children"> {
  readonly path: readonly string[];
  readonly children: readonly Box[];
}

function boxOf(node: FlameNode, path: readonly string[]): Box {
  return { ...node, path, children: node.children.map((child) => boxOf(child, [...path, child.name])) };
}

/** The server sends only the node in focus. Its callers go above it, as wide as it is, to be clicked on the way out. */
function withCallers(box: Box): Box {
  if (box.path.length === 0) return { ...box, name: ROOT_NAME };
  const path = box.path.slice(0, -1);
  return withCallers({ ...box, name: path.at(-1) ?? ROOT_NAME, path, children: [box] });
}

export function startFlame(overview: Overview): void {
  const kinds = kindsOf(overview);
  const container = byId("flame-chart");
  const kind = byId<HTMLSelectElement>("flame-kind");
  const loader = new Loader(byId("flame"));
  let focus: readonly string[] = [];

  function draw(flame: Flame, of: FlameKind): void {
    const isCaller = ({ path }: Box): boolean => path.length < focus.length;
    // The library's own tooltip reads names as markup.
    const tooltip = Object.assign(() => undefined, {
      hide: hideTooltip,
      show(event: MouseEvent, { data }: Cell<Box>): void {
        const share = `${kinds[of].amount(data.value)}, ${percentText(data.value, flame.total)}`;
        showTooltip(event, isCaller(data) ? data.name : `${data.name}\n${share}`);
      },
    });
    const chart = flamegraph<Box>()
      .width(container.clientWidth)
      .cellHeight(CELL_HEIGHT)
      .inverted(true)
      .transitionDuration(0)
      .tooltip(tooltip)
      .setColorMapper(({ data }) => (data.path.length === 0 || isCaller(data) ? themed("rule") : fillOf(data.name)))
      .onClick(({ data }) => {
        if (data.path.length > 0 && !isCaller(data)) update({ frame: data.frame ?? state.frame });
        focus = data.path;
        refresh();
      });
    container.replaceChildren();
    if (flame.total > 0) chart(select(container).datum(withCallers(boxOf(flame.focus, focus))));
    // The library would let each box grow from nothing, at every redrawing.
    for (const cell of container.querySelectorAll("g[width]"))
      cell.querySelector("rect")?.setAttribute("width", cell.getAttribute("width")!);
    const note = noteOf(flame, of, kinds[of].amount(flame.total));
    Object.assign(byId("flame-note"), { textContent: note, title: note });
    loader.say("");
  }

  function refresh(): void {
    if (state.tab !== "flame") return loader.cancel();
    const of = overview.flames.find((each) => each === state.flame) ?? overview.flames[0];
    if (!of) return loader.say(LACKING);
    kind.value = of;
    loader.load(async (ask) => {
      const asks = { ...shownWindow(), where: state.where, width: Math.max(1, container.clientWidth), of };
      let flame = await ask("flame", { ...asks, focus: focus.join("\n") }, (soFar) => draw(soFar, of));
      if (flame.focus.value === 0 && focus.length > 0) {
        focus = [];
        flame = await ask("flame", { ...asks, focus: "" });
      }
      draw(flame, of);
      if (flame.total === 0) loader.say("There is nothing to count in this stretch of time.");
    }, GESTURE_MS);
  }

  kind.append(...overview.flames.map((value) => element("option", { value }, kinds[value].label)));
  kind.hidden = overview.flames.length === 0;
  kind.onchange = () => update({ flame: kind.value });
  onChange([...ZOOM_KEYS, "where", "tab", "flame", "theme"], refresh);
  onResize(container, refresh);
}
