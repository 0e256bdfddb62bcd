// Keys that act on the row in focus, which marks its buttons with `data-on`, and Ctrl+Enter to save.

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) return target.form?.requestSubmit();
  const isCommand = event.ctrlKey || event.metaKey || event.altKey;
  // The frame's keys come first. A key that is held must not settle one change after another.
  if (event.defaultPrevented || event.repeat || isCommand || target.matches("input, textarea, select")) return;
  const row = target.closest("[data-row]");
  const button = (key !== "Enter" || target === row) && row?.querySelector(`[data-on="${CSS.escape(key)}"]`);
  const field = key === "a" && document.querySelector("[data-adds]");
  if (button) button.click();
  else if (field) field.focus();
  if (button || field) event.preventDefault();
});

if (document.querySelector("[data-running]")) setTimeout(() => location.reload(), 3000);
