import "uplot/dist/uPlot.min.css";
import { ask, problemText } from "./api.js";
import { startTheme } from "./colors.js";
import { startDetails } from "./details.js";
import { byId, showText } from "./dom.js";
import { applyFilter, startFilter } from "./filter.js";
import { startFlame } from "./flame.js";
import { startKeys } from "./keys.js";
import { startLatency } from "./latency.js";
import { startLayout } from "./layout.js";
import { startMemory } from "./memory.js";
import { startPlot } from "./plot.js";
import { savedFilter, savedTab, update } from "./state.js";
import { Stepper } from "./stepping.js";
import { startSummary } from "./summary.js";
import { Table } from "./table.js";
import { TimelinePanel } from "./timeline.js";
import { withMargin } from "./zoom.js";
import "./styles/theme.css";
import "./styles/layout.css";
import "./styles/panels.css";

async function start(): Promise<void> {
  const overview = await ask("overview", {});
  update({ wholeRun: withMargin(overview.span) });
  if (!savedTab && (overview.isHeap || overview.profile)) update({ tab: "flame" });
  if (savedFilter !== "") await applyFilter(savedFilter);
  const stepper = new Stepper(overview);
  startSummary(overview);
  startFilter();
  startDetails();
  new Table(overview).start();
  new TimelinePanel().start(overview);
  if (overview.isHeap) startMemory();
  startPlot(overview);
  startLatency(overview);
  startFlame(overview);
  startKeys(stepper);
  stepper.start();
}

startTheme();
startLayout();
start().catch((error: unknown) => showText(byId("failure"), problemText(error)));
