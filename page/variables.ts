// The parts of a value are fetched when it is opened. What was open stays open from snapshot to snapshot.

import type { ValueNode } from "../host/ui/view/protocol.js";
import { ask, problemText } from "./api.js";
import { byId, element, onEnter } from "./dom.js";
import { addPlot } from "./plot.js";
import { onChange, state } from "./state.js";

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

export function startVariables(): void {
  const watched = new Set<string>();
  let drawing = 0;

  async function watchElement(frame: number, expression: string): Promise<HTMLElement> {
    const node = await ask("value", { frame, expression, path: "" }).catch((error: unknown): ValueNode => {
      return { name: expression, expression, type: "", text: problemText(error).split("\n")[0]!, kind: "missing" };
    });
    const onclick = (): void => void (watched.delete(expression) && draw());
    return element(
      "div",
      "watch",
      await nodeElement(node, { frame, expression, path: [] }),
      element("button", { className: "link", ariaLabel: `Remove ${expression}`, onclick }, "×"),
    );
  }

  async function draw(): Promise<void> {
    if (!state.details) return;
    const { frame, variables } = state.details;
    const thisDrawing = ++drawing;
    const [collected, watches] = await Promise.all([
      Promise.all(variables.map((node) => nodeElement(node, { frame, expression: node.name, path: [] }))),
      Promise.all([...watched].map((expression) => watchElement(frame, expression))),
    ]);
    if (thisDrawing !== drawing) return;
    byId("variables").replaceChildren(
      ...collected,
      element("p", "quiet note", collected.length > 0 ? "" : "None was collected."),
    );
    byId("watches").replaceChildren(...watches);
  }

  const input = byId<HTMLInputElement>("watch");
  onEnter(input, (expression) => {
    if (expression !== "") watched.add(expression);
    input.value = "";
    void draw();
  });
  onChange(["details"], () => void draw());
}
