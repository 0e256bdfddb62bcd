// Search as one types. The address keeps up, so that Back and reload return to the same hits.

const PAUSE_MILLISECONDS = 140;
const form = document.getElementById("search");
const hits = document.getElementById("hits");
let timer;

const typed = () => String(new URLSearchParams([...new FormData(form)].filter(([, value]) => value)));

async function show(query) {
  try {
    const response = await fetch(`?${query}&hits_only=1`);
    // The whole page then says what is wrong, such as a sign-in that has ended.
    if (!response.ok) return location.reload();
    hits.innerHTML = await response.text();
    document.getElementById("found").textContent = `${hits.querySelectorAll("[data-row]").length} hits`;
  } catch {
    hits.textContent = "Backstory does not answer. Check that it is still running.";
  }
}

// One at a time, and then the latest: the server would finish an abandoned search all the same.
async function search() {
  clearTimeout(timer);
  history.replaceState(null, "", `?${typed()}`);
  if (hits.ariaBusy === "true") return;
  hits.ariaBusy = "true";
  let shown;
  while (shown !== typed()) await show((shown = typed()));
  hits.ariaBusy = "false";
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE_MILLISECONDS);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  search();
});
form.elements.q.addEventListener("keydown", (event) => {
  if (event.key !== "ArrowDown" && event.key !== "Escape") return;
  event.preventDefault(); // Escape would empty the field
  if (event.key === "ArrowDown") hits.querySelector("[data-row] a")?.focus();
});
// The field has the focus before this script has come, and may have been typed into.
if (form.elements.q.value !== form.elements.q.defaultValue) search();
