import flamegraph, { type Cell } from "d3-flame-graph";
import { select } from "d3-selection";
import type { Flame, FlameKind, FlameNode, Overview } from "../host/ui/view/protocol.js";
import { GESTURE_MS, Loader } from "./api.js";
import { fillOf, themed } from "./colors.js";
import { byId, hideTooltip, onResize, setOptions, showTooltip } from "./dom.js";
import { bytesText, counted, durationText, percentText, secondsText } from "./format.js";
import { onChange, overview, state, update, watch } from "./state.js";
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
      : total > 0 && "Click a box for its heaviest line.",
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

export function startFlame(): void {
  const container = byId("flame-chart");
  const kind = byId<HTMLSelectElement>("flame-kind");
  const loader = new Loader(byId("flame"));
  /** The focus that a click has led to, until its heaviest line is opened. */
  let clicked: readonly string[] | undefined;

  function draw(flame: Flame, of: FlameKind): void {
    const { focus } = state;
    const kinds = kindsOf(overview());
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
      .onClick(({ data }) => update({ focus: (clicked = [...data.path]) }));
    const { scrollTop } = container;
    container.replaceChildren();
    if (flame.total > 0) chart(select(container).datum(withCallers(boxOf(flame.focus, focus))));
    container.scrollTop = scrollTop;
    // The library would let each box grow from nothing, at every redrawing.
    for (const cell of container.querySelectorAll("g[width]"))
      cell.querySelector("rect")?.setAttribute("width", cell.getAttribute("width")!);
    const note = noteOf(flame, of, kinds[of].amount(flame.total));
    Object.assign(byId("flame-note"), { textContent: note, title: note });
    loader.say("");
  }

  function showLines({ focus: { name, value }, lines }: Flame, of: FlameKind): void {
    const box = lines.length > 0 ? { name, value, lines, amountText: kindsOf(overview())[of].amount } : undefined;
    const choice = clicked === state.focus ? lines[0]?.heaviest : undefined;
    clicked = undefined;
    if (choice || JSON.stringify(box) !== JSON.stringify(state.box)) update({ ...choice, box });
  }

  function refresh(): void {
    if (state.tab !== "flame") {
      update({ box: undefined });
      return loader.cancel();
    }
    const { flames } = overview();
    const of = flames.find((each) => each === state.flame) ?? flames[0];
    if (!of) return loader.say(LACKING);
    kind.value = of;
    loader.load(async (ask) => {
      const { where, focus } = state;
      const asks = { ...shownWindow(), where, width: Math.max(1, container.clientWidth), of, focus: focus.join("\n") };
      const flame = await ask("flame", asks, (soFar) => draw(soFar, of));
      if (flame.focus.value === 0 && focus.length > 0) return update({ focus: [] });
      draw(flame, of);
      showLines(flame, of);
      if (flame.total === 0) loader.say("There is nothing to count in this stretch of time.");
    }, GESTURE_MS);
  }

  watch(["overview"], () => {
    const kinds = kindsOf(overview());
    setOptions(
      kind,
      overview().flames.map((value) => [value, kinds[value].label]),
    );
    kind.hidden = kind.length === 0;
  });
  kind.onchange = () => update({ flame: kind.value, focus: [] });
  onChange([...ZOOM_KEYS, "where", "tab", "flame", "focus", "theme"], refresh);
  onResize(container, refresh);
}
