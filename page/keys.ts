import { byId } from "./dom.js";
import { state, TABS, update } from "./state.js";
import type { Stepper } from "./stepping.js";
import { panBy, zoomBy, zoomToChosen } from "./zoom.js";

const PAGE_ROWS = 20;
const ZOOM_STEP = 1.6;
const PAN_STEP = 0.2;

type Action = [keys: string[], act: () => void, button?: string];

function toOtherEnd(): void {
  const other = state.details?.otherEnds.find(({ kind }) => kind !== state.details!.kind);
  if (other) update({ frame: other.frame });
}

/** The keys, and the buttons that do the same. */
export function startKeys(stepper: Stepper): void {
  const help = byId<HTMLDialogElement>("help");
  const actions: Action[] = [
    [["arrowdown", "j"], () => stepper.by(1), "next"],
    [["arrowup", "k"], () => stepper.by(-1), "previous"],
    [["arrowright"], () => stepper.by(1, "thread")],
    [["arrowleft"], () => stepper.by(-1, "thread")],
    [["n"], () => stepper.by(1, "tracepoint")],
    [["p"], () => stepper.by(-1, "tracepoint")],
    [["c"], toOtherEnd],
    [["pagedown"], () => stepper.by(PAGE_ROWS)],
    [["pageup"], () => stepper.by(-PAGE_ROWS)],
    [["home"], () => stepper.toFirst()],
    [["end"], () => stepper.toLast()],
    [["w", "+", "="], () => zoomBy(1 / ZOOM_STEP), "zoom-in"],
    [["s", "-"], () => zoomBy(ZOOM_STEP), "zoom-out"],
    [["a"], () => panBy(-PAN_STEP)],
    [["d"], () => panBy(PAN_STEP)],
    [["f"], zoomToChosen],
    [["0"], () => update({ zoom: undefined }), "zoom-reset"],
    [["/"], () => byId<HTMLInputElement>("filter").select()],
    [["?"], () => help.showModal(), "help-button"],
    ...TABS.map((tab, index): Action => [[`${index + 1}`], () => update({ tab }), `${tab}-tab`]),
  ];
  for (const [, act, button] of actions) if (button) byId(button).onclick = act;
  help.onclick = () => help.close();

  addEventListener("keydown", (event) => {
    const { target, key } = event;
    if (target instanceof HTMLInputElement) {
      if (key === "Escape") target.blur();
      return;
    }
    const action = actions.find(([keys]) => keys.includes(key.toLowerCase()));
    if (!action || help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    // A drop-down keeps the focus after a choice. Space or Enter still opens it.
    if (target instanceof HTMLSelectElement) target.blur();
    action[1]();
  });
}
