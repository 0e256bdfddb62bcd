// Search as one types. The address keeps up, so that Back and reload return to the same hits.

const PAUSE_MILLISECONDS = 140;
const form = document.getElementById("search");
const hits = document.getElementById("hits");
let timer, running;

async function search() {
  clearTimeout(timer);
  running?.abort();
  const { signal } = (running = new AbortController());
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  history.replaceState(null, "", `?${query}`);
  hits.ariaBusy = "true";
  try {
    const response = await fetch(`?${query}&hits_only=1`, { signal });
    // The whole page then says what is wrong, such as a sign-in that has ended.
    if (!response.ok) return location.reload();
    hits.innerHTML = await response.text();
    document.getElementById("found").textContent = `${hits.querySelectorAll("[data-row]").length} hits`;
  } catch {
    if (signal.aborted) return;
    hits.textContent = "Backstory does not answer. Check that it is still running.";
  }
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
