// An editor's session on a running process, which is never stopped. To pause is to open the hits so far as a trace, and to
// continue is to close that and follow the newest again.

import { ContinuedEvent, TerminatedEvent } from "@vscode/debugadapter";
import type { DebugProtocol as Dap } from "@vscode/debugprotocol";
import { STOP_WORDS } from "../../command/run-words.js";
import type { TraceInfo } from "../../trace/info.js";
import type { Attach } from "./arguments.js";
import type { LineValues, Requested } from "./breakpoints.js";
import { wordsOf } from "./errors.js";
import { LiveRun, type RunListener } from "./live-run.js";
import { Playback, type StopEvent } from "./playback.js";

/** What the adapter does for an attachment. */
export interface Editor {
  send(event: Dap.Event): void;
  say(text: string): void;
  log(request: Requested, lines: readonly string[]): void;
  showValues(): void;
  stopAt(stop: StopEvent): void;
  /** For work that no request asked for. It waits its turn among the requests. */
  enqueue(work: () => Promise<void>): void;
}

export class Attachment {
  /** While the editor is paused. */
  playback: Playback | undefined;
  /** Set by `start`. */
  run!: LiveRun;
  /** The editor has paused before the first hit. */
  #awaitsHit = false;
  /** The hits before an exit or a crash are wanted most, so the session ends only once they have been shown. */
  #state: "recording" | "last hits unseen" | "over" | "leaving" = "recording";

  private constructor(private readonly editor: Editor) {}

  /** If this rejects, the process is as it was. */
  static async start(settings: Attach, editor: Editor, giveUp: AbortSignal): Promise<Attachment> {
    const attachment = new Attachment(editor);
    const listener: RunListener = {
      say: (text) => editor.say(text),
      log: (request, lines) => editor.log(request, lines),
      refresh: () => attachment.#refresh(),
      ended: (info, failure) => editor.enqueue(() => attachment.#noteEnd(info, failure)),
    };
    attachment.run = await LiveRun.attach(settings, listener, giveUp);
    editor.say(`Attached to ${attachment.run.name}. Breakpoints record, and stop nothing. Pause shows their hits.`);
    return attachment;
  }

  /** An editor can pause only a thread that it knows of. */
  threads(): Dap.Thread[] {
    return [{ id: this.run.pid, name: this.run.name }];
  }

  lineValues(): LineValues[] {
    return (this.playback ?? this.run).lineValues();
  }

  async pause(): Promise<void> {
    if (this.playback) return;
    this.#awaitsHit = !this.run.hasHits;
    if (this.#awaitsHit) return this.editor.say("There is no hit yet. The first will be shown.");
    const playback = new Playback(await this.run.recording(), this.run.settings.sourceDirs);
    const frame = (await playback.session.timeline.last())!;
    this.playback = playback;
    this.editor.stopAt({ frame, reason: "pause" });
  }

  async resume(): Promise<void> {
    this.#closeHits();
    if (this.#state === "over") return this.editor.send(new TerminatedEvent());
    if (this.#state === "last hits unseen") {
      this.#state = "over";
      return this.pause();
    }
    this.editor.send(new ContinuedEvent(this.run.pid, true));
    this.editor.showValues();
  }

  /** Returns once the process is as it was. */
  async leave(): Promise<void> {
    this.#state = "leaving";
    await this.run.stop();
    this.#closeHits();
  }

  #closeHits(): void {
    this.playback?.close();
    this.playback = undefined;
  }

  #refresh(): void {
    if (this.playback || this.#state !== "recording") return;
    this.editor.showValues();
    if (!this.#awaitsHit || !this.run.hasHits) return;
    this.#awaitsHit = false;
    this.editor.enqueue(() => this.pause());
  }

  async #noteEnd(info: TraceInfo | undefined, failure: unknown): Promise<void> {
    if (!info) this.editor.say(wordsOf(failure));
    if (this.#state === "leaving") return;
    if (info) this.editor.say(`The run is over: ${STOP_WORDS[info.stop]}.`);
    this.#state = info?.frames ? "last hits unseen" : "over";
    if (!this.playback) await this.resume();
  }
}
