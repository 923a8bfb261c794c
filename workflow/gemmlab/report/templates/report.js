// A click on a heading sorts by its column, and another reverses. Cells without a number always go last.
const byText = new Intl.Collator("en", { numeric: true }).compare;

function cellAt(row, column) {
  return [...row.cells].find((cell) => (column -= cell.colSpan) < 0); // a failed row's reason spans its numbers
}

function compare(a, b, direction) {
  const [x, y] = [a.dataset.key, b.dataset.key];
  if (x === undefined || y === undefined) return direction * byText(a.textContent, b.textContent);
  return x && y ? direction * (x - y) : !x - !y;
}

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const body = heading.closest("table").tBodies[0];
    const cell = (row) => cellAt(row, heading.cellIndex);
    body.append(...[...body.rows].sort((a, b) => compare(cell(a), cell(b), direction)));
  });
}

// A table of several shapes starts at one of them. Without scripts it has them all.
for (const filter of document.querySelectorAll(".filter")) {
  const choice = filter.querySelector("select");
  const apply = () => {
    for (const row of filter.closest("section").querySelectorAll("tr[data-shape]")) {
      row.classList.toggle("filtered", choice.value !== "" && row.dataset.shape !== choice.value);
    }
  };
  choice.addEventListener("change", apply);
  addEventListener("pageshow", apply); // after Back, the browser restores the choice and tells nobody
  filter.hidden = false;
  apply();
}

// The SVG is in the page once, as the image.
for (const link of document.querySelectorAll("figure a:not([href])")) {
  link.href = link.closest("figure").querySelector("img").src;
}

function reveal(fragment) {
  const target = document.getElementById(decodeURIComponent(fragment.slice(1)));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
document.addEventListener("click", (event) => reveal(event.target.closest("a[href^='#']")?.hash ?? ""));
reveal(location.hash);

// Paper cannot be clicked, so it gets everything but the sources that are closed.
addEventListener("beforeprint", () => {
  const closed = [...document.querySelectorAll("details:not([open], .source)")];
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});
