import flamegraph, { type Cell } from "d3-flame-graph";
import { select } from "d3-selection";
import type { Flame, FlameKind, FlameNode, Overview } from "../host/view/protocol.js";
import { GESTURE_MS, Loader } from "./api.js";
import { fillOf, themed } from "./colors.js";
import { byId, hideTooltip, onResize, showTooltip } from "./dom.js";
import { counted, durationText, percentText } from "./format.js";
import { onChange, state, update } from "./state.js";
import { shownWindow, ZOOM_KEYS } from "./zoom.js";

const CELL_HEIGHT = 18;
const ROOT_NAME = "all";
const NO_FLAME: Flame = { total: 0, focus: { name: "", value: 0, frame: null, children: [] }, isCut: false };

const KINDS: Record<FlameKind, { amount: (value: number) => string; lacking: string }> = {
  calls: { amount: durationText, lacking: "This trace has no returns. Trace FUNCTION%return, or collect $stack." },
  stacks: { amount: (value) => counted(value, "snapshot"), lacking: "This trace has no stacks. Collect $stack." },
};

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

export function startFlame({ hasCalls, hasStacks }: Overview): void {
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
        const share = `${KINDS[of].amount(data.value)}, ${percentText(data.value, flame.total)}`;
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
    const advice = flame.isCut
      ? "Paths that are too many or too deep count only towards their callers."
      : "Click to go in or out.";
    byId("flame-note").textContent = flame.total > 0 ? `${KINDS[of].amount(flame.total)} in all. ${advice}` : "";
    loader.say("");
  }

  function refresh(): void {
    if (state.tab !== "flame") return loader.cancel();
    const of = kind.value as FlameKind;
    if (!(of === "calls" ? hasCalls : hasStacks)) {
      loader.cancel();
      draw(NO_FLAME, of);
      return loader.say(KINDS[of].lacking);
    }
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

  kind.value = hasStacks && !hasCalls ? "stacks" : "calls";
  kind.onchange = refresh;
  onChange([...ZOOM_KEYS, "where", "tab", "theme"], refresh);
  onResize(container, refresh);
}
