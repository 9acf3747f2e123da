// The library. What is exported here is promised to keep working.

export { TracepinError, type ErrorKind } from "./model/error.js";
export { openTrace, type Trace, type SnapshotSelection } from "./analysis/trace.js";
export type { LaunchOptions, TraceOptions } from "./tracer/options.js";
export { attach, launch } from "./start.js";
export type { LaunchedSession, Session } from "./tracer/session.js";
export type { SiteInfo, TraceInfo, TracepointInfo } from "./trace/info.js";
export type { StopReason } from "./trace/notes.js";
export type { Snapshot, SnapshotValue, StackEntry } from "./trace/values/snapshot.js";
