import { spawn } from "node:child_process";
import { printLines, say, warn } from "../../command/streams.js";
import { serve } from "../view/server.js";
import { ViewedTrace } from "../view/viewed-trace.js";
import { type ReaderFlags, withTrace } from "./open-trace.js";

interface ViewFlags extends ReaderFlags {
  readonly port?: number;
  readonly open: boolean;
}

/** Without a display, xdg-open would start a browser for terminals, which cannot show the page. */
function openBrowser(url: string): void {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (!BROWSER && !DISPLAY && !WAYLAND_DISPLAY) return;
  const program = BROWSER || "xdg-open";
  const complain = (): void => warn(`${program} could not open a browser; open the URL yourself`);
  spawn(program, [url], { stdio: "ignore", detached: true })
    .on("error", complain)
    .on("exit", (status) => status && complain())
    .unref();
}

async function show(trace: ViewedTrace, { port = 0, open }: ViewFlags): Promise<void> {
  const server = await serve(trace, port);
  const stopped = new Promise((resolve) => process.once("SIGINT", resolve).once("SIGTERM", resolve));
  try {
    await printLines([server.url]);
    say("serving the page until Ctrl-C");
    if (open) openBrowser(server.oneTimeUrl);
    await stopped;
  } finally {
    server.close();
  }
}

export async function run(path: string, flags: ViewFlags): Promise<void> {
  await withTrace(path, flags, (file, sources) => show(new ViewedTrace(file, sources, path), flags));
}
