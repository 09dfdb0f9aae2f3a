"use strict";

// The address holds the rule and each table's order, so they survive a reload and can be shared.
const state = new URLSearchParams(location.search);
const rules = document.querySelector(".switch");
const tip = document.querySelector(".tip");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const shown = (selector, root) => all(selector, root).filter((one) => !one.closest("[hidden]"));

function remember(name, value) {
  state.set(name, value);
  try {
    history.replaceState(null, "", `?${state}${location.hash}`);
  } catch {
    // A page inside a notebook's frame has no address of its own.
  }
}

async function unpack(element) {
  const bytes = Uint8Array.from(atob(element.dataset.packed), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const html = await new Response(stream).text();
  const restored = (latex) => latex.replaceAll("<td>", " &amp; ");
  element.outerHTML = html.replace(/<textarea.*?<\/textarea>/gs, restored);
}

const foldName = (fold) => `${fold.closest("section").id} ${fold.firstChild.textContent}`;

async function show(rule) {
  const views = all("[data-rule]");
  const wanted = (one) => (one.closest("[data-rule]")?.dataset.rule ?? rule) === rule;
  await Promise.all(all("[data-packed]").filter(wanted).map(unpack));
  const open = shown("main details[open]").map(foldName);
  const reading = all("section").find((part) => part.getBoundingClientRect().bottom > 100);
  const before = reading?.getBoundingClientRect().top;
  for (const view of views) view.hidden = view.dataset.rule !== rule;
  for (const fold of shown("main details")) fold.open = open.includes(foldName(fold));
  shown("table").forEach(sort);
  // The parts above change their height, which must not move the one being read.
  if (reading && scrollY) scrollBy(0, reading.getBoundingClientRect().top - before);
  markScrolling();
}

const figure = (cell) =>
  Number(cell.dataset.v ?? (cell.firstChild?.textContent.replaceAll(",", "").trim() || NaN));
const sortName = (table) => `${table.closest("section").id}.${table.dataset.key}`;

// An order is the number of a column, negative for descending. Methods, controls and oracles are
// sorted apart, and cells without a figure stay last.
function sort(table) {
  const order = Number(state.get(sortName(table)));
  const headings = all("th[scope]", table);
  const [sign, column] = [Math.sign(order), Math.abs(order) - 1];
  if (!headings[column]) return;
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[column]);
    const [x, y] = [a, b].map(figure);
    if (!isNaN(x) && !isNaN(y)) return sign * (x - y);
    if (!isNaN(x) || !isNaN(y)) return isNaN(x) ? 1 : -1;
    return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
  };
  for (const band of table.tBodies) band.append(...[...band.rows].sort(compare));
}

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  remember(sortName(table), sign * (heading.cellIndex + 1));
  sort(table);
}

// Each rule has its own copy of a folded section, so a link cannot reach it by an id.
function follow(hash) {
  const fold = shown("[data-anchor]").find((one) => `#${one.dataset.anchor}` === hash);
  if (!fold) return;
  fold.open = true;
  fold.scrollIntoView();
  fold.firstChild.focus({ preventScroll: true });
}

function markScrolling() {
  const frames = shown(".scroll").filter((frame) => !frame.closest("details:not([open])"));
  const wide = frames.map((frame) => frame.scrollWidth > frame.clientWidth + 1);
  frames.forEach((frame, i) => frame.classList.toggle("wide", wide[i]));
  document.documentElement.style.setProperty("--bar", `${rules?.offsetHeight ?? 0}px`);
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

// A finger cannot hover, so a tap names a mark too.
function name(target) {
  const title = target.closest("svg > *")?.querySelector("title");
  tip.hidden = !title;
  tip.textContent = title?.textContent ?? "";
}

let pending = Promise.resolve();
const showChosen = () => (pending = pending.then(() => show(rules?.querySelector(":checked")?.value)));

document.addEventListener("click", ({ target }) => {
  name(target);
  if (target.matches(".copy")) copy(target);
  else if (target.matches("table a")) follow(target.hash);
  else if (target.closest("th[scope]")) sortBy(target.closest("th"));
});
document.addEventListener("toggle", markScrolling, true);
addEventListener("resize", markScrolling);
addEventListener("hashchange", () => follow(location.hash));
rules?.addEventListener("change", ({ target }) => {
  remember("rule", target.value);
  showChosen();
});

for (const choice of all(".switch input")) if (choice.value === state.get("rule")) choice.checked = true;
showChosen().then(() => {
  // Unpacking has moved the part that the address names.
  all("section").find((part) => `#${part.id}` === location.hash)?.scrollIntoView();
  follow(location.hash);
});
