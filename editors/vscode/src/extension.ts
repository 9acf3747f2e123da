// Starts `tracepin dap` for VS Code. All that a session does is the adapter's work.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as vscode from "vscode";
import { LineValues } from "./line-values.js";

const TYPE = "tracepin";

async function adapterFor({ workspaceFolder }: vscode.DebugSession): Promise<vscode.DebugAdapterExecutable> {
  const [command = "tracepin", ...words] = vscode.workspace.getConfiguration(TYPE).get<string[]>("command", []);
  const options = { cwd: workspaceFolder?.uri.fsPath };
  // VS Code says nothing of an adapter that fails to start.
  await promisify(execFile)(command, [...words, "--version"], options).catch(({ message }: Error) => {
    throw new Error(`Cannot run tracepin. Install it, or give its path in the setting tracepin.command. (${message})`);
  });
  return new vscode.DebugAdapterExecutable(command, [...words, "dap"], options);
}

function askForProcess(): Thenable<string | undefined> {
  return vscode.window.showInputBox({ title: "Attach tracepin", prompt: "The id or the name of a running process" });
}

async function start(configuration: { request: string; name: string; [key: string]: string }): Promise<void> {
  await vscode.debug.startDebugging(vscode.workspace.workspaceFolders?.[0], { type: TYPE, ...configuration });
}

async function attach(): Promise<void> {
  const process = await askForProcess();
  if (process) await start({ request: "attach", name: `Trace ${process}`, process });
}

/** The explorer's menu gives the file. */
async function openTrace(given?: vscode.Uri): Promise<void> {
  const file = given ?? (await vscode.window.showOpenDialog({ title: "Open a trace" }))?.[0];
  if (file) await start({ request: "launch", name: vscode.workspace.asRelativePath(file), trace: file.fsPath });
}

/** F5 without a launch.json gives an empty configuration. */
const ATTACH_BY_DEFAULT: vscode.DebugConfigurationProvider = {
  resolveDebugConfiguration: (_, given) =>
    given.request
      ? given
      : { type: TYPE, request: "attach", name: "Attach tracepin", process: "${command:tracepinProcess}" },
};

export function activate({ subscriptions }: vscode.ExtensionContext): void {
  subscriptions.push(
    new LineValues(TYPE),
    vscode.debug.registerDebugAdapterDescriptorFactory(TYPE, { createDebugAdapterDescriptor: adapterFor }),
    vscode.debug.registerDebugConfigurationProvider(TYPE, ATTACH_BY_DEFAULT),
    vscode.commands.registerCommand("tracepin.attach", attach),
    vscode.commands.registerCommand("tracepin.openTrace", openTrace),
    vscode.commands.registerCommand("tracepin.askForProcess", askForProcess),
  );
}
