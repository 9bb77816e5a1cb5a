// Light or dark: as the system has it, until the reader chooses.

const KEY = "perf-compare-theme";
const listeners = new Set();

/** The present value of a colour variable, such as "--text", for a canvas. SVG and HTML take var(--text) itself. */
export function cssColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(name).trim();
}

/** Call a function after each change of theme. Gives the function that ends this. */
export function onTheme(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function startTheme(button) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  let chosen = withStorage((storage) => storage.getItem(KEY));
  const isDark = () => (chosen ? chosen === "dark" : system.matches);
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light theme" : "Dark theme";
    for (const listener of listeners) listener();
  };
  button.addEventListener("click", () => {
    chosen = isDark() ? "light" : "dark";
    withStorage((storage) => storage.setItem(KEY, chosen));
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

function withStorage(action) {
  try {
    return action(localStorage);
  } catch {
    // Sandboxed frames, in which CI servers show artifacts, have no storage.
    return null;
  }
}
