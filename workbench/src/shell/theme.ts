// Light or dark: as the system has it, until the user chooses.

const KEY = "rowmark.theme";
export const THEME_CHANGED = "rowmark:theme";

const system = matchMedia("(prefers-color-scheme: dark)");

function apply(): void {
  document.documentElement.dataset.theme =
    localStorage.getItem(KEY) ?? (system.matches ? "dark" : "light");
  dispatchEvent(new Event(THEME_CHANGED));
}

export function toggleTheme(): void {
  localStorage.setItem(KEY, document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  apply();
}

system.addEventListener("change", apply);
apply();
