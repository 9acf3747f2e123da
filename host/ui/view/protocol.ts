// What the page may ask the server, and the answers. The page compiles this file too, so it imports nothing.
// Times are nanoseconds since the run began. All text from a trace has its control characters spelt out.

export interface Questions {
  /** The server first takes in what the file has gained. */
  overview: { asks: object; answer: Overview };
  outline: { asks: { of: TimelineKind }; answer: Outline };
  /** How many snapshots pass the filter. */
  count: { asks: Filter; answer: number };
  /** `first` counts among those that pass the filter. */
  rows: { asks: Filter & { first: number; count: number }; answer: Row[] };
  /** How many snapshots before `frame` pass the filter. */
  rank: { asks: Filter & { frame: number }; answer: number };
  /** The frame that is `by` matches away, or the furthest that there is. */
  step: { asks: Filter & { frame: number; by: number; within: StepScope }; answer: number | null };
  snapshot: { asks: { frame: number }; answer: Details };
  /** One of a snapshot's values, or any expression. `path` leads to a part of it, as in `0.3`. */
  value: { asks: { frame: number; expression: string; path: string }; answer: ValueNode };
  /** `level` counts along the snapshot's stack. */
  source: { asks: { frame: number; level: number }; answer: SourceExcerpt };
  /** `first` and `count` choose among the outline's threads. */
  timeline: { asks: Picture & { of: TimelineKind; first: number; count: number }; answer: Timeline };
  plot: { asks: Picture & { expression: string }; answer: PlotPoint[] };
  memory: { asks: Window & { width: number }; answer: HeapCurves };
  latency: { asks: Filter & Window & { of: LatencyKind; count: number }; answer: Latencies };
  /** `focus` is the names from the root to the node that fills the width, one a line. */
  flame: { asks: Picture & { of: FlameKind; focus: string }; answer: Flame };
}

export type Question = keyof Questions;
export type Asks<Q extends Question> = Questions[Q]["asks"];
export type AnswerTo<Q extends Question> = Questions[Q]["answer"];

/** A response is lines of JSON: any number that tell of progress, and then the answer or the error. */
export type Line<T> =
  | { readonly kind: "progress"; readonly fraction: number; readonly soFar?: T | undefined }
  | { readonly kind: "answer"; readonly answer: T }
  | { readonly kind: "error"; readonly message: string; readonly hints: readonly string[] };

export interface Filter {
  /** Empty for every snapshot. */
  readonly where: string;
}

export interface Window {
  readonly from: number;
  readonly to: number;
}

/** `width` is in pixels. */
export type Picture = Filter & Window & { readonly width: number };

/** A goroutine counts as one thread, whichever threads run it. */
export type StepScope = "trace" | "thread" | "tracepoint";
/** `snapshots` has each as a mark, and comes much sooner. */
export type TimelineKind = "snapshots" | "calls";
export type LatencyKind = "calls" | "waits" | "intervals";
/** At the window's end, at its peak, and within it. */
export type HeapKind = "live" | "peak" | "allocated";
export type FlameKind = "calls" | "stacks" | "samples" | "waits" | HeapKind;

export interface Overview {
  readonly file: string;
  readonly command: string;
  readonly host: string;
  readonly started: string;
  readonly duration: number;
  readonly stop: string;
  /** The trace ends before its run did, so it may yet grow. */
  readonly isUnfinished: boolean;
  readonly frames: number;
  readonly lost: number;
  readonly overwritten: number;
  /** One more than the number of the last frame. */
  readonly frameLimit: number;
  /** From the first snapshot to the last. */
  readonly span: Window;
  readonly hasCalls: boolean;
  /** The flame graphs that the trace can give, the most telling first. */
  readonly flames: readonly FlameKind[];
  readonly isHeap: boolean;
  /** `isByTime` says that a sample weighs nanoseconds, and not events. */
  readonly profile: { readonly event: string; readonly isByTime: boolean } | null;
  /** Expressions for collected numbers. */
  readonly numbers: readonly string[];
  readonly tracepoints: readonly TracepointSummary[];
}

export interface TracepointSummary {
  readonly number: number;
  readonly spec: string;
  readonly hits: number;
  readonly frames: number;
  readonly lost: number;
  readonly sites: number;
}

/** What only a pass over the whole trace can tell. */
export interface Outline {
  readonly threads: readonly ThreadSummary[];
  /** From the first snapshot or call to the last. */
  readonly span: Window;
  /** Besides that the trace is unfinished. */
  readonly damage: readonly string[];
}

export interface ThreadSummary {
  readonly pid: number;
  /** A thread's id, or a larger number for a goroutine. */
  readonly lane: number;
  /** A goroutine's id. Only a profile has names for threads. */
  readonly name: string | null;
  /** Set for a task of tokio's, which is otherwise shown as a goroutine is. */
  readonly isAsyncTask?: true;
  /** The thread has samples or waits. */
  readonly isSampled: boolean;
  /** 0 for a goroutine. */
  readonly frames: number;
  /** How many levels of its calls a timeline has. */
  readonly levels: number;
}

export interface Row {
  readonly frame: number;
  readonly time: number;
  readonly tid: number;
  readonly tracepoint: number;
  readonly name: string;
  /** Empty for any other hit. */
  readonly kind: "return" | "sample" | "wait" | "";
  readonly values: string;
}

export interface SnapshotValues extends Omit<Row, "values"> {
  /** What was collected, and then any other variable that can be worked out from it. */
  readonly variables: readonly ValueNode[];
}

export interface StackLevel {
  readonly name: string;
  /** Empty where it is not known. */
  readonly file: string;
  readonly line: number | null;
  readonly pc: string;
  readonly source: Asks<"source">;
}

export interface Details extends SnapshotValues {
  readonly pid: number;
  /** As in `ThreadSummary`. */
  readonly lane: number;
  /** Such as `goroutine 7`. Null where the task is the thread. */
  readonly task: string | null;
  /** Of the call that this snapshot begins or ends, or of a wait. */
  readonly call: Window | null;
  /** The other snapshots of that call's entry and return, in order. */
  readonly otherEnds: readonly SnapshotValues[];
  readonly registers: readonly (readonly [name: string, hex: string])[];
  /** A return without a stack has the callers of its entry. */
  readonly stack: readonly StackLevel[];
  /** The level of the stack whose source is shown first. */
  readonly level: number;
  readonly stackIs: "whole" | "cut" | "not collected";
}

export interface ValueNode {
  readonly name: string;
  /** How a user would write it. */
  readonly expression: string;
  readonly type: string;
  readonly text: string;
  readonly kind: "number" | "text" | "other" | "missing" | "compound";
  /** Only in the node that was asked for. */
  readonly parts?: readonly ValueNode[];
}

export type SourceExcerpt =
  | {
      readonly kind: "lines";
      readonly first: number;
      readonly line: number;
      readonly lines: readonly string[];
      /** Where the file has been edited since the build. */
      readonly warning: string | null;
    }
  | { readonly kind: "absent"; readonly why: string };

/** Calls too short to tell apart make one slice, which has the name, frame and duration of the longest. */
export type Slice = [
  start: number,
  end: number,
  name: number,
  frame: number,
  duration: number | null,
  calls: number,
  matches: boolean,
];

/** The snapshots of one cell of time, and the first of them. */
export type Mark = [time: number, name: number, frame: number, snapshots: number];

/** The waits of one cell of time are one, as calls are. `place` is null where it has no room to be shown. */
export type Wait = [
  start: number,
  end: number,
  place: number | null,
  frame: number,
  waited: number,
  waits: number,
  matches: boolean,
  isPreempted: boolean,
];

export interface ThreadPicture {
  readonly levels: readonly Slice[][];
  readonly marks: readonly Mark[];
  readonly samples: readonly Mark[];
  readonly waits: readonly Wait[];
}

export interface Timeline {
  /** Slices, marks and waits give an index into this. */
  readonly names: readonly string[];
  readonly threads: readonly ThreadPicture[];
  readonly losses: readonly (Window & { readonly lost: number })[];
}

export type PlotPoint = [time: number, value: number, frame: number];

/** Each point's bytes last until the next. Its frame is the snapshot that made them so. */
export interface HeapCurves {
  readonly inUse: readonly PlotPoint[];
  readonly held: readonly PlotPoint[];
}

export interface Latencies {
  /** The greatest total first. */
  readonly histograms: readonly LatencyHistogram[];
  readonly leftOut: number;
}

export interface LatencyHistogram {
  readonly name: string;
  /** The module, or the tracepoint. */
  readonly origin: string;
  readonly count: number;
  readonly total: number;
  readonly least: number;
  readonly p50: number;
  readonly p99: number;
  readonly most: number;
  /** `frame` is the slowest of the bar. */
  readonly bars: readonly (Window & { readonly count: number; readonly frame: number | null })[];
}

export interface FlameNode {
  readonly name: string;
  /** Nanoseconds, snapshots, events or bytes, with those of its children. */
  readonly value: number;
  readonly children: readonly FlameNode[];
}

/** A snapshot, and a level of its stack where one is meant. */
export interface Choice {
  readonly frame: number;
  readonly level?: number | undefined;
}

/** The share of a box that one line of its function has, with what is called from there. */
export interface FlameLine extends Pick<StackLevel, "file" | "line"> {
  readonly value: number;
  /** The heaviest snapshot of the heaviest stack through the line. */
  readonly heaviest: Choice | null;
}

export interface Flame {
  readonly total: number;
  readonly focus: FlameNode;
  /** Of the node in focus, the heaviest first. Code without lines has one, and so has a traced call. */
  readonly lines: readonly FlameLine[];
  /** There were more paths than are kept, so some count only towards their callers. */
  readonly isCut: boolean;
  /** Of the heap: the time at which the bytes were in use, and those left out because records are missing. */
  readonly time?: number;
  readonly uncertain?: number;
}
