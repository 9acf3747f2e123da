import { byId, hideTooltip } from "./dom.js";
import { clamp } from "./format.js";
import { state, TABS, watch } from "./state.js";

const LEAST_SHARE = 0.15;

/** `shareAt` gives the part of `main` that the pane should have, which the style sheet reads from `variable`. */
function splitter(id: string, variable: string, shareAt: (pointer: PointerEvent, box: DOMRect) => number): void {
  const handle = byId(id);
  const main = document.querySelector("main")!;
  handle.onpointerdown = ({ pointerId }) => handle.setPointerCapture(pointerId);
  handle.onpointermove = (pointer) => {
    if (!handle.hasPointerCapture(pointer.pointerId)) return;
    const share = clamp(shareAt(pointer, main.getBoundingClientRect()), LEAST_SHARE, 1 - LEAST_SHARE);
    main.style.setProperty(variable, `${100 * share}%`);
  };
}

export function startLayout(): void {
  splitter("row-splitter", "--timeline-share", ({ clientY }, box) => (clientY - box.top) / box.height);
  splitter("column-splitter", "--details-share", ({ clientX }, box) => (box.right - clientX) / box.width);
  watch(["tab", "zoom"], hideTooltip);
  watch(["tab"], () => {
    for (const tab of TABS) {
      byId(tab).hidden = tab !== state.tab;
      byId(`${tab}-tab`).ariaSelected = String(tab === state.tab);
    }
  });
}
