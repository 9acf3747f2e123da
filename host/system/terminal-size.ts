import { libc } from "./libc.js";

const TIOCGWINSZ = 0x5413;
/** `struct winsize` has the rows and columns, then the same in pixels. */
const WINDOW_SIZE_FIELDS = 4;
const USUAL = { rows: 24, columns: 80 };

const ioctl = libc.func("int ioctl(int descriptor, unsigned long request, void *size)");

/** Node tells it only through a stream, which would change a terminal that a launched program shares. */
export function terminalSize(descriptor: number): { rows: number; columns: number } {
  const size = new Uint16Array(WINDOW_SIZE_FIELDS);
  ioctl(descriptor, TIOCGWINSZ, size);
  return { rows: size[0] || USUAL.rows, columns: size[1] || USUAL.columns };
}
