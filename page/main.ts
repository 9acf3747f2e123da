import "uplot/dist/uPlot.min.css";
import { Address } from "./address.js";
import { ask, problemText } from "./api.js";
import { startTheme } from "./colors.js";
import { startDetails } from "./details.js";
import { byId, showText } from "./dom.js";
import { startFilter } from "./filter.js";
import { startFlame } from "./flame.js";
import { startFollowing } from "./growth.js";
import { startKeys } from "./keys.js";
import { startLatency } from "./latency.js";
import { startLayout } from "./layout.js";
import { startMemory } from "./memory.js";
import { startPlot } from "./plot.js";
import { update } from "./state.js";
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
  update({ overview, wholeRun: withMargin(overview.span) });
  await new Address().start();
  const stepper = new Stepper();
  startSummary();
  startFilter();
  startDetails();
  new Table().start();
  new TimelinePanel().start();
  if (overview.isHeap) startMemory();
  startPlot();
  startLatency();
  startFlame();
  startKeys(stepper);
  stepper.start();
  startFollowing();
}

startTheme();
startLayout();
start().catch((error: unknown) => showText(byId("failure"), problemText(error)));
