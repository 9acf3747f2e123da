// The part of npm's `frida` that binding-adapter.ts uses. The package is not installed with tracepin.
declare module "frida" {
  interface Signal<Argument> {
    connect(handler: (argument: Argument) => void): void;
  }

  export interface Script {
    readonly message: Signal<{ type: string; payload?: unknown; description?: string }>;
    load(): Promise<void>;
    unload(): Promise<void>;
    post(message: unknown, data: Buffer | null): void;
  }

  export interface Session {
    readonly detached: Signal<string>;
    createScript(source: string, options: { runtime: string }): Promise<Script>;
  }

  export interface SessionOptions {
    readonly exceptor: string;
    readonly exitMonitor: boolean;
    readonly unwindBroker: boolean;
    readonly threadSuspendMonitor: boolean;
    readonly linkerNotifierOffsets: readonly number[];
  }

  export class Compiler {
    readonly diagnostics: Signal<import("./protocol.js").Diagnostic[]>;
    build(entrypoint: string, options: { projectRoot: string; externals: string[] }): Promise<string>;
  }

  export const Exceptor: { readonly Off: string };
  export function attach(pid: number, options: SessionOptions): Promise<Session>;
}
