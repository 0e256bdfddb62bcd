// Keys, the colour scheme and small conveniences. Every page works without this.
//
// In a page's HTML: `data-row` marks what j and k step through, `data-search` the field that / leads to,
// and `data-key="e"` a link or button that a key presses.

const root = document.documentElement;
const one = (selector) => document.querySelector(selector);

function remember(name, value) {
  document.cookie = `backstory_${name}=${encodeURIComponent(value)}; path=/ui; max-age=31536000; samesite=lax`;
}

function switchScheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.scheme || system) === "dark" ? "light" : "dark";
  // Switching back to what the system has means following it again.
  root.dataset.scheme = chosen === system ? "" : chosen;
  remember("scheme", root.dataset.scheme);
}

async function copy(button) {
  const text = button.previousElementSibling;
  getSelection().selectAllChildren(text);
  // There is no clipboard over plain HTTP but on loopback. The text is then left selected.
  await navigator.clipboard?.writeText(text.textContent);
}

function step(by) {
  const rows = [...document.querySelectorAll("[data-row]")].filter((row) => row.offsetParent);
  const current = document.activeElement.closest("[data-row]") ?? one("[data-row]:target");
  const row = current ? rows[rows.indexOf(current) + by] : rows.find((row) => row.getBoundingClientRect().top >= 0);
  if (!row) return;
  const target = row.matches("a, [tabindex]") ? row : (row.querySelector("a, summary, button") ?? row);
  target.focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function search() {
  const field = one("[data-search]");
  if (!field) return one('[data-go="f"]')?.click();
  field.focus();
  field.select();
}

const KEYS = {
  "/": search,
  j: () => step(1),
  k: () => step(-1),
  "?": () => one("#help")?.showModal(),
  "[": () => one("a[rel=prev]")?.click(),
  "]": () => one("a[rel=next]")?.click(),
};
let followsG = false;

function closeMenus(but) {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(but);
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox], [type=radio]), textarea, select");
  if (event.key === "Escape") {
    closeMenus(null);
    followsG = false;
    if (isTyping) event.target.blur();
  }
  const isCommand = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
  if (isTyping || isCommand || event.key.length > 1 || one("dialog[open]")) return;
  const inChord = followsG;
  followsG = event.key === "g" && !inChord;
  const pressed = one(`[data-${inChord ? "go" : "key"}="${CSS.escape(event.key)}"]`);
  const act = pressed ? () => pressed.click() : !inChord && KEYS[event.key];
  if (act) {
    event.preventDefault();
    act();
  }
});

document.addEventListener("click", ({ target }) => {
  closeMenus(target);
  const button = target.closest("button");
  if (button?.matches("[data-scheme-switch]")) switchScheme();
  if (button?.matches("[data-copies]")) copy(button).catch(() => {});
  if (button?.dataset.opens) document.getElementById(button.dataset.opens).showModal();
});

document.addEventListener("change", ({ target }) => {
  // A date changes with each digit of its year.
  const isPartial = target.type === "date" && target.value.startsWith("0");
  if (target.form?.matches("[data-applies]") && !isPartial) target.form.requestSubmit();
});

remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
