// Light up the edges of the node that is pointed at or in focus. Arrow keys go from node to node.

const graph = document.querySelector(".graph");
const nodeAt = (place) => graph.querySelector(`[data-node="${place}"]`);

function trace(node) {
  for (const lit of graph.querySelectorAll(".traced")) lit.classList.remove("traced");
  graph.classList.toggle("tracing", Boolean(node));
  if (!node) return;
  node.classList.add("traced");
  for (const edge of graph.querySelectorAll(`[data-ends~="${node.dataset.node}"]`)) {
    for (const lit of [edge, ...edge.dataset.ends.split(" ").map(nodeAt)]) lit.classList.add("traced");
  }
}

const WAYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function nearest(from, [right, down]) {
  const start = from.getBoundingClientRect();
  const ahead = [...graph.querySelectorAll(".node")]
    .map((node) => ({ node, x: node.getBoundingClientRect().x - start.x, y: node.getBoundingClientRect().y - start.y }))
    .filter(({ x, y }) => (right ? x * right > 1 : Math.abs(x) < 1 && y * down > 1));
  return ahead.sort((one, other) => Math.abs(one.x) - Math.abs(other.x) || Math.abs(one.y) - Math.abs(other.y))[0]?.node;
}

for (const type of ["pointerover", "focusin"]) graph?.addEventListener(type, ({ target }) => trace(target.closest(".node")));
for (const type of ["pointerleave", "focusout"]) graph?.addEventListener(type, () => trace(null));
graph?.addEventListener("keydown", (event) => {
  if (!WAYS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  nearest(event.target, WAYS[event.key])?.focus();
});
