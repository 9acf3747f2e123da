import type { AnswerTo, Asks, Line, Question } from "../host/ui/view/protocol.js";
import { element, showText } from "./dom.js";

const TOKEN = new URLSearchParams(location.search).get("token") ?? "";
const NO_SERVER = "The server does not answer. Run `tracepin view` again, and open the URL that it prints.";

/** Long enough for the next event of a gesture to come, so that the server is not asked at each. */
export const GESTURE_MS = 60;

export const problemText = (error: unknown): string => (error as Error).message;

function lostServer(): never {
  throw new Error(NO_SERVER);
}

async function* linesOf(response: Response): AsyncGenerator<string> {
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { done, value } = await reader.read().catch(lostServer);
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop()!;
    yield* lines;
  }
}

interface Following<T> {
  readonly signal?: AbortSignal;
  readonly onProgress?: (fraction: number, soFar: T | undefined) => void;
}

export async function ask<Q extends Question>(
  question: Q,
  asks: Asks<Q>,
  { signal, onProgress }: Following<AnswerTo<Q>> = {},
): Promise<AnswerTo<Q>> {
  const query = Object.entries({ ...asks, token: TOKEN }).map(([name, value]) => [name, String(value)]);
  const response = await fetch(`api/${question}?${new URLSearchParams(query)}`, { signal }).catch(lostServer);
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  let last: Line<AnswerTo<Q>> | undefined;
  for await (const text of linesOf(response)) {
    signal?.throwIfAborted();
    last = JSON.parse(text) as Line<AnswerTo<Q>>;
    if (last.kind === "progress") onProgress?.(last.fraction, last.soFar);
  }
  signal?.throwIfAborted();
  if (last?.kind === "error") throw new Error([last.message, ...last.hints].join("\n"));
  return last?.kind === "answer" ? last.answer : lostServer();
}

export type Ask = <Q extends Question>(
  question: Q,
  asks: Asks<Q>,
  onSoFar?: (answer: AnswerTo<Q>) => void,
) => Promise<AnswerTo<Q>>;

/** Fills one part of the page, and shows there how that is going. New work cancels the old, on the server too. */
export class Loader {
  readonly #progress = element("progress", { hidden: true });
  readonly #message = element("p", { className: "message", hidden: true });
  #controller = new AbortController();

  constructor(private readonly panel: HTMLElement) {
    panel.append(this.#progress, this.#message);
  }

  /** Says why there is nothing to show, or with "" that there is. */
  say(text: string, { isProblem = false } = {}): void {
    showText(this.#message, text);
    this.#message.classList.toggle("problem", isProblem);
  }

  cancel(): void {
    this.#controller.abort();
    this.#progress.hidden = true;
    this.panel.ariaBusy = "false";
  }

  load(work: (ask: Ask) => Promise<void>, delay = 0): void {
    this.#controller.abort();
    const { signal } = (this.#controller = new AbortController());
    this.panel.ariaBusy = "true";
    const askHere: Ask = (question, asks, onSoFar) =>
      ask(question, asks, {
        signal,
        onProgress: (fraction, soFar) => {
          Object.assign(this.#progress, { hidden: false, value: fraction });
          if (soFar !== undefined) onSoFar?.(soFar);
        },
      });
    const run = async (): Promise<void> => {
      if (delay > 0) await new Promise((resolve) => setTimeout(resolve, delay));
      signal.throwIfAborted();
      await work(askHere);
    };
    void run()
      .catch((error: unknown) => signal.aborted || this.say(problemText(error), { isProblem: true }))
      .finally(() => signal.aborted || this.cancel());
  }
}
