// Finishes a circular trace whose host has died, by taking up its recording where the journal leaves off. clean-up.ts
// calls this.

import { CircularTrace } from "../../trace/trace-store.js";
import { readJournalled } from "./circular-journal.js";
import { Recorder } from "./recorder.js";
import { SharedBuffer } from "./shared-buffer.js";

export async function rescue(bufferFile: number, notes: number, chunks: number, commits: number): Promise<void> {
  const journalled = readJournalled(notes, chunks, commits);
  const { setup, layout, variables } = journalled.description;
  const buffer = new SharedBuffer(layout, bufferFile);
  for (const name of variables) buffer.state.offsetOf(name);
  const store = new CircularTrace(setup.path, setup.tail!);
  // An address that the host had not yet named stays without a name.
  const recorder = new Recorder({ setup, buffer, store, positionsAt: () => [] }, journalled);
  recorder.takeRest();
  await recorder.end("killed", recorder.now);
}
