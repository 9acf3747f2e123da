import { ask, problemText } from "./api.js";
import { byId, onEnter, showText } from "./dom.js";
import { update } from "./state.js";

/** False where the server refuses it. The filter before it then stays in force. */
export async function applyFilter(where: string): Promise<boolean> {
  const input = byId<HTMLInputElement>("filter");
  input.value = where;
  const problem = await ask("rank", { where, frame: 0 }).then(() => "", problemText);
  showText(byId("filter-problem"), problem);
  input.ariaInvalid = String(problem !== "");
  if (problem === "") update({ where });
  return problem === "";
}

export function startFilter(): void {
  const input = byId<HTMLInputElement>("filter");
  onEnter(input, (where) => void applyFilter(where).then((isApplied) => isApplied && input.blur()));
  input.oninput = () => input.value === "" && applyFilter("");
}
