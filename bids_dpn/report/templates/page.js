// A heading sorts its table on a click, Enter or the space bar. Every other key is the browser's.
for (const head of document.querySelectorAll("thead th")) {
  head.tabIndex = 0;
  head.addEventListener("click", () => sortBy(head));
  head.addEventListener("keydown", event => {
    if (event.key === "Enter" || event.key === " ") {
      event.preventDefault();
      sortBy(head);
    }
  });
}

function sortBy(head) {
  const body = head.closest("table").tBodies[0];
  const sign = head.ariaSort === "ascending" ? -1 : 1;
  const text = row => row.cells[head.cellIndex].textContent;
  const value = row => (text(row).startsWith("<") ? 0 : parseFloat(text(row)));
  const order = (a, b) => value(a) - value(b) || text(a).localeCompare(text(b), "en", { numeric: true });
  const unknownLast = (a, b) => (text(a) === "n/a") - (text(b) === "n/a");
  for (const other of head.parentNode.cells) other.ariaSort = null;
  head.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...body.rows].sort((a, b) => unknownLast(a, b) || sign * order(a, b)));
}

// A figure's download is the picture above it, so the file holds each only once.
for (const link of document.querySelectorAll("figcaption a.download")) {
  link.href = link.closest("figure").querySelector("img").src;
}

// Folded sections open for printing.
let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const section of folded) section.open = true;
});
addEventListener("afterprint", () => {
  for (const section of folded) section.open = false;
});
