// Text from a trace reaches the page only as text nodes and attributes. Nothing here parses markup.

export function byId<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

type Properties<Tag extends keyof HTMLElementTagNameMap> = Partial<
  Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML" | "style">
>;

/** A string in place of the properties is the class. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Properties<Tag> | string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  Object.assign(made, typeof properties === "string" ? { className: properties } : properties);
  made.append(...children);
  return made;
}

export function swatch(color: string): HTMLElement {
  const made = element("i", "swatch");
  made.style.background = color;
  return made;
}

/** An element without text is hidden. */
export function showText(target: HTMLElement, text: string): void {
  target.textContent = text;
  target.hidden = text === "";
}

/** Leaves the list alone where it has these already, since it may be open. */
export function setOptions(
  list: HTMLSelectElement | HTMLDataListElement,
  options: readonly (readonly [value: string, label: string])[],
): void {
  if (Array.from(list.options, ({ value }) => value).join() === options.map(([value]) => value).join()) return;
  list.replaceChildren(...options.map(([value, label]) => element("option", { value }, label)));
}

export function onEnter(input: HTMLInputElement, use: (text: string) => void): void {
  input.addEventListener("keydown", ({ key }) => key === "Enter" && use(input.value.trim()));
}

export function onResize(target: HTMLElement, react: () => void): void {
  new ResizeObserver(react).observe(target);
}

const TOOLTIP_OFFSET = 14;

export function showTooltip({ clientX, clientY }: MouseEvent, text: string): void {
  const tooltip = byId("tooltip");
  showText(tooltip, text);
  const left = Math.min(clientX + TOOLTIP_OFFSET, innerWidth - tooltip.offsetWidth);
  const below = clientY + TOOLTIP_OFFSET;
  const top = below + tooltip.offsetHeight > innerHeight ? clientY - TOOLTIP_OFFSET - tooltip.offsetHeight : below;
  tooltip.style.translate = `${left}px ${top}px`;
}

export function hideTooltip(): void {
  byId("tooltip").hidden = true;
}
