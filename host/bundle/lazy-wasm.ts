// Stands for `WebAssembly` in the bundle. iced-x86 compiles its module as it is loaded, which takes a tenth of a start
// from the cache, and such a start decodes no instruction. Here a module is compiled when an export is first wanted.

type Exports = Record<string | symbol, unknown>;

interface Engine {
  Module: new (bytes: Uint8Array) => object;
  Instance: new (module: object, imports?: object) => { readonly exports: Exports };
}

const engine = (globalThis as unknown as { WebAssembly: Engine }).WebAssembly;

class Module {
  constructor(readonly bytes: Uint8Array) {}
}

class Instance {
  readonly exports: Exports;

  constructor({ bytes }: Module, imports?: object) {
    const instantiate = (_: object, name: string | symbol): unknown => {
      Object.setPrototypeOf(this.exports, Object.prototype);
      return Object.assign(this.exports, new engine.Instance(new engine.Module(bytes), imports).exports)[name];
    };
    this.exports = Object.create(new Proxy({}, { get: instantiate })) as Exports;
  }
}

export const WebAssembly = { Module, Instance };
