// The source of the chosen level of the stack, with the weight that the flame graph's box has on each line.

import type { FlameLine, SourceExcerpt, StackLevel } from "../host/ui/view/protocol.js";
import { Loader } from "./api.js";
import { byId, element, onResize, showText } from "./dom.js";
import { percentText } from "./format.js";
import { type BoxLines, onChange, state, update } from "./state.js";

const LINES_LISTED = 5;
const LEAST_SHARE_LISTED = 0.01;

export const placeText = ({ file, line }: Pick<StackLevel, "file" | "line">): string =>
  line === null ? file : `${file}:${line}`;

/** Undefined until the chosen snapshot's details have come. */
export function chosenLevel(): StackLevel | undefined {
  const { details, frame, level } = state;
  return details && details.frame === frame ? (details.stack[level ?? -1] ?? details.stack[details.level]) : undefined;
}

/** It leads to the line's heaviest snapshot. */
function weightButton(box: BoxLines, line: FlameLine, className: string, ...label: (Node | string)[]): HTMLElement {
  const share = percentText(line.value, box.value);
  const title = `${placeText(line)}\n${box.amountText(line.value)}, ${share} of ${box.name}`;
  const onclick = (): void => update({ ...line.heaviest, box });
  const button = element("button", { className, title, onclick }, ...label, share);
  button.style.setProperty("--share", share);
  return button;
}

function showBox(): void {
  const { box } = state;
  const isListed = ({ line, value }: FlameLine, rank: number): boolean =>
    line !== null && rank < LINES_LISTED && (rank === 0 || value >= LEAST_SHARE_LISTED * box!.value);
  const lines = box?.lines.filter(isListed) ?? [];
  const buttons = lines.map((line) => weightButton(box!, line, "weight", element("b", {}, `${line.line}: `)));
  byId("box-lines").hidden = lines.length === 0;
  byId("box-lines").replaceChildren(element("span", "quiet", `${box?.name} by line`), ...buttons);
}

function centreCurrentLine(): void {
  const panel = byId("source");
  const current = panel.querySelector<HTMLElement>(".current");
  if (current) panel.scrollTo(0, current.offsetTop - (panel.clientHeight - current.offsetHeight) / 2);
}

function showSource(source: SourceExcerpt, level: StackLevel): void {
  const panel = byId("source");
  const place = placeText(level);
  Object.assign(byId("source-place"), { textContent: place || level.pc, title: place });
  showText(byId("source-warning"), (source.kind === "lines" && source.warning) || "");
  if (source.kind === "absent") return panel.replaceChildren(element("p", "quiet note", source.why));
  const { box } = state;
  const weighed = box?.lines.filter(({ file }) => file === level.file) ?? [];
  const weightAt = (number: number): HTMLElement[] => {
    const line = weighed.find((each) => each.line === number);
    if (line) return [weightButton(box!, line, "weight")];
    return weighed.length > 0 ? [element("i", "weight")] : [];
  };
  const lines = source.lines.map((text, index) => {
    const number = source.first + index;
    const className = number === source.line ? "line current" : "line";
    const parts = [...weightAt(number), element("span", "quiet", String(number)), element("code", {}, text)];
    return element("div", className, ...parts);
  });
  panel.replaceChildren(...lines);
  centreCurrentLine();
}

export function startSource(): void {
  const loader = new Loader(byId("source-panel"));
  onResize(byId("source"), centreCurrentLine);
  onChange(["box"], showBox);
  onChange(["details", "frame", "level", "box"], () => {
    const level = chosenLevel();
    if (!level) return;
    loader.load(async (ask) => {
      showSource(await ask("source", level.source), level);
      loader.say("");
    });
  });
}
