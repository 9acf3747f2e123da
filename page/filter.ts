import { ask, problemText } from "./api.js";
import { byId, onEnter, showText } from "./dom.js";
import { state, update } from "./state.js";

/** Empty where the server accepts the filter. */
export async function filterProblem(where: string): Promise<string> {
  return where === "" ? "" : ask("rank", { where, frame: 0 }).then(() => "", problemText);
}

/** Puts a text in the field, with what is wrong with it. */
export function showFilter(text: string, problem: string): void {
  const input = byId<HTMLInputElement>("filter");
  const inForce = state.where === "" ? "No filter is in force." : `The filter in force is still \`${state.where}\`.`;
  input.value = text;
  input.ariaInvalid = String(problem !== "");
  showText(byId("filter-problem"), problem && `${problem}\n${inForce} Esc drops this one.`);
}

/** False where the server refuses it. The filter before it then stays in force. */
export async function applyFilter(where: string): Promise<boolean> {
  const problem = await filterProblem(where);
  if (problem === "") update({ where });
  showFilter(where, problem);
  return problem === "";
}

export function startFilter(): void {
  const input = byId<HTMLInputElement>("filter");
  onEnter(input, (where) => void applyFilter(where).then((isApplied) => isApplied && input.blur()));
  input.oninput = () => input.value === "" && applyFilter("");
  addEventListener("keydown", ({ key }) => key === "Escape" && showFilter(state.where, ""));
}
