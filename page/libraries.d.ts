// As much as the page uses of the libraries that bring no types.

declare module "*.css";

declare module "d3-flame-graph" {
  export interface Cell<Data> {
    readonly data: Data;
  }

  export interface FlameGraph<Data> {
    (selection: unknown): void;
    width(pixels: number): this;
    cellHeight(pixels: number): this;
    inverted(rootIsAtTop: boolean): this;
    transitionDuration(milliseconds: number): this;
    setColorMapper(colorOf: (cell: Cell<Data>) => string): this;
    onClick(react: (cell: Cell<Data>) => void): this;
    tooltip(tooltip: (() => void) & { show(event: MouseEvent, cell: Cell<Data>): void; hide(): void }): this;
  }

  export default function flamegraph<Data>(): FlameGraph<Data>;
}

declare module "d3-selection" {
  export function select(element: Element): { datum(data: unknown): unknown };
}
