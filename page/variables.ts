// The parts of a value are fetched when it is opened. What was open stays open from snapshot to snapshot.

import type { Details, SnapshotValues, ValueNode } from "../host/ui/view/protocol.js";
import { ask, problemText } from "./api.js";
import { byId, element, onEnter } from "./dom.js";
import { addPlot } from "./plot.js";
import { onChange, state, update } from "./state.js";

interface Place {
  readonly frame: number;
  /** The value that it is a part of, and the way there. */
  readonly expression: string;
  readonly path: readonly number[];
}

const opened = new Set<string>();

async function partsOf({ frame, expression, path }: Place): Promise<HTMLElement[]> {
  try {
    const { parts = [] } = await ask("value", { frame, expression, path: path.join(".") });
    return await Promise.all(
      parts.map((part, index) => nodeElement(part, { frame, expression, path: [...path, index] })),
    );
  } catch (error) {
    return [element("pre", "problem", problemText(error))];
  }
}

/** It is whole when it is given, so that stepping does not flicker. */
async function nodeElement({ name, expression, type, text, kind }: ValueNode, place: Place): Promise<HTMLElement> {
  const label = [element("span", { className: "name", title: type }, name), element("span", `value ${kind}`, text)];
  if (kind === "number") {
    const onclick = (): void => addPlot(expression);
    label.push(element("button", { className: "link", title: `Plot ${expression}`, onclick }, "plot"));
  }
  if (kind !== "compound") return element("div", "variable", ...label);

  const parts = element("div", "parts");
  const fill = async (): Promise<void> => parts.replaceChildren(...(await partsOf(place)));
  const open = opened.has(expression);
  if (open) await fill();
  const details = element("details", { open }, element("summary", "variable", ...label), parts);
  details.ontoggle = () => {
    opened[details.open ? "add" : "delete"](expression);
    if (details.open && !parts.hasChildNodes()) void fill();
  };
  return details;
}

const endName = ({ kind }: SnapshotValues): string => (kind === "return" ? "return" : "entry");

async function collectedElements({ frame, variables }: SnapshotValues): Promise<HTMLElement[]> {
  const nodes = variables.map((node) => nodeElement(node, { frame, expression: node.name, path: [] }));
  return [...(await Promise.all(nodes)), element("p", "quiet note", nodes.length > 0 ? "" : "None was collected.")];
}

function endHeading(end: SnapshotValues): HTMLElement {
  const { frame } = end;
  const link = element("button", { className: "link", onclick: () => update({ frame }) }, `#${frame}`);
  return element("p", "end quiet", `At the ${endName(end)}, `, frame === state.frame ? `#${frame}` : link);
}

async function endsElements(ends: readonly SnapshotValues[]): Promise<HTMLElement[]> {
  return (await Promise.all(ends.map(async (end) => [endHeading(end), ...(await collectedElements(end))]))).flat();
}

function evaluate(frame: number, expression: string): Promise<ValueNode> {
  return ask("value", { frame, expression, path: "" }).catch((error: unknown): ValueNode => {
    return { name: expression, expression, type: "", text: problemText(error).split("\n")[0]!, kind: "missing" };
  });
}

/** Where the chosen snapshot lacks the value, another of its call may have it. */
async function watchElement(details: Details, expression: string): Promise<HTMLElement> {
  const ends = [details, ...details.otherEnds];
  const nodes = await Promise.all(ends.map(({ frame }) => evaluate(frame, expression)));
  const index = Math.max(
    0,
    nodes.findIndex(({ kind }) => kind !== "missing"),
  );
  const end = ends[index]!;
  const onclick = (): void => update({ watches: state.watches.filter((each) => each !== expression) });
  return element(
    "div",
    "watch",
    await nodeElement(nodes[index]!, { frame: end.frame, expression, path: [] }),
    element("span", "quiet", ends.length > 1 ? `at the ${endName(end)}` : ""),
    element("button", { className: "link", ariaLabel: `Remove ${expression}`, onclick }, "×"),
  );
}

export function startVariables(): void {
  let drawing = 0;

  async function draw(): Promise<void> {
    const { details, watches } = state;
    if (!details) return;
    const { frame, otherEnds } = details;
    const thisDrawing = ++drawing;
    const [earlier, own, later, watched] = await Promise.all([
      endsElements(otherEnds.filter((end) => end.frame < frame)),
      collectedElements(details),
      endsElements(otherEnds.filter((end) => end.frame > frame)),
      Promise.all(watches.map((expression) => watchElement(details, expression))),
    ]);
    if (thisDrawing !== drawing) return;
    byId("earlier-ends").replaceChildren(...earlier);
    byId("variables").replaceChildren(...(otherEnds.length > 0 ? [endHeading(details)] : []), ...own);
    byId("later-ends").replaceChildren(...later);
    byId("watches").replaceChildren(...watched);
  }

  const input = byId<HTMLInputElement>("watch");
  onEnter(input, (expression) => {
    if (expression !== "") update({ watches: [...new Set([...state.watches, expression])] });
    input.value = "";
  });
  onChange(["details", "watches"], () => void draw());
}
