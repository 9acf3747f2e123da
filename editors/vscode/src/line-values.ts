// Draws the adapter's texts beside their source lines. VS Code's own inline values show only while a session is stopped.

import * as vscode from "vscode";

const VALUES_EVENT = "tracepinValues";

interface LineText {
  readonly source: vscode.DebugProtocolSource;
  /** From 1. */
  readonly line: number;
  readonly text: string;
}

export class LineValues implements vscode.Disposable {
  readonly #bySession = new Map<vscode.DebugSession, readonly LineText[]>();
  readonly #style = vscode.window.createTextEditorDecorationType({
    after: {
      color: new vscode.ThemeColor("editor.inlineValuesForeground"),
      backgroundColor: new vscode.ThemeColor("editor.inlineValuesBackground"),
      margin: "0 0 0 2em",
    },
  });
  readonly #subscriptions: vscode.Disposable;

  constructor(debugType: string) {
    this.#subscriptions = vscode.Disposable.from(
      this.#style,
      vscode.debug.onDidReceiveDebugSessionCustomEvent(({ session, event, body }) => {
        if (session.type !== debugType || event !== VALUES_EVENT) return;
        this.#bySession.set(session, (body as { lines: LineText[] }).lines);
        this.#draw();
      }),
      vscode.debug.onDidTerminateDebugSession((session) => this.#bySession.delete(session) && this.#draw()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.#draw()),
      vscode.workspace.onDidChangeTextDocument(() => this.#bySession.size > 0 && this.#draw()),
    );
  }

  dispose(): void {
    this.#subscriptions.dispose();
  }

  #draw(): void {
    for (const editor of vscode.window.visibleTextEditors)
      editor.setDecorations(this.#style, this.#decorationsFor(editor.document));
  }

  #decorationsFor(document: vscode.TextDocument): vscode.DecorationOptions[] {
    // The lines of an edited text are no longer the program's.
    if (document.isDirty) return [];
    return [...this.#bySession].flatMap(([session, texts]) =>
      texts
        .filter(({ source }) => vscode.debug.asDebugSourceUri(source, session).toString() === document.uri.toString())
        .filter(({ line }) => line <= document.lineCount)
        .map(({ line, text }) => {
          const { end } = document.lineAt(line - 1).range;
          return { range: new vscode.Range(end, end), renderOptions: { after: { contentText: text } } };
        }),
    );
  }
}
