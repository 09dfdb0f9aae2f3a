"use strict";

document.querySelector(".switch")?.addEventListener("change", ({ target }) => {
  for (const part of document.querySelectorAll("section")) {
    const folds = () => [...part.querySelectorAll("[data-rule]:not([hidden]) details")];
    const open = folds().filter((fold) => fold.open).map((fold) => fold.firstChild.textContent);
    for (const view of part.querySelectorAll("[data-rule]")) {
      view.hidden = view.dataset.rule !== target.value;
    }
    for (const fold of folds()) fold.open = open.includes(fold.firstChild.textContent);
  }
});

const figure = (cell) =>
  Number(cell.dataset.v ?? (cell.firstChild?.textContent.replaceAll(",", "").trim() || NaN));

// Methods, controls and oracles are sorted apart. Cells without a figure stay last.
function sort(heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    const [x, y] = [a, b].map(figure);
    if (!isNaN(x) && !isNaN(y)) return sign * (x - y);
    if (!isNaN(x) || !isNaN(y)) return isNaN(x) ? 1 : -1;
    return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  };
  for (const band of heading.closest("table").tBodies) band.append(...[...band.rows].sort(compare));
}

async function copy(button) {
  const source = button.nextElementSibling;
  try {
    await navigator.clipboard.writeText(source.value);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = "Copy LaTeX"), 1500);
  } catch {
    // Browsers withhold the clipboard from pages served over plain HTTP.
    source.hidden = false;
    source.select();
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches(".copy")) copy(target);
  else if (target.closest("th[scope]")) sort(target.closest("th"));
});
