import { byId } from "./dom.js";
import { type State, state, update, watch } from "./state.js";

/** Each turn by this angle lands as far as it can from those before. */
const GOLDEN_ANGLE = 137.508;
const FIRST_HUE = 250;

const hues = new Map<string, number>();

function hueOf(name: string): number {
  if (!hues.has(name)) hues.set(name, (FIRST_HUE + hues.size * GOLDEN_ANGLE) % 360);
  return hues.get(name)!;
}

/** A function has the same hue in every picture. This shade goes behind text. */
export function fillOf(name: string): string {
  return `oklch(${state.theme === "dark" ? "0.48 0.08" : "0.83 0.085"} ${hueOf(name)})`;
}

/** For marks and lines. */
export function inkOf(name: string): string {
  return `oklch(${state.theme === "dark" ? "0.74 0.12" : "0.6 0.14"} ${hueOf(name)})`;
}

/** A variable of the style sheet, for a canvas. */
export function themed(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

const THEME_KEY = "theme";

/** A browser may be set to refuse storage. */
function inStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** The theme is the system's, until the user chooses the other. */
export function startTheme(): void {
  const button = byId("theme");
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = (): State["theme"] => (prefersDark.matches ? "dark" : "light");
  const follow = (): void => {
    const chosen = inStorage((storage) => storage.getItem(THEME_KEY));
    update({ theme: chosen === "dark" || chosen === "light" ? chosen : systemTheme() });
  };
  prefersDark.onchange = follow;
  button.onclick = () => {
    const theme = state.theme === "dark" ? "light" : "dark";
    inStorage((storage) =>
      theme === systemTheme() ? storage.removeItem(THEME_KEY) : storage.setItem(THEME_KEY, theme),
    );
    update({ theme });
  };
  follow();
  watch(["theme"], () => {
    document.documentElement.dataset.theme = state.theme;
    button.textContent = state.theme === "dark" ? "Light" : "Dark";
  });
}
