// The script of the public pages, which sorts and filters their tables. arena/public/assets.py
// appends it to the admin's board.js and live.js, so it can call their functions.

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const orders = new Map();
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function sortKey(cell) {
  const text = cell.textContent.trim();
  if (!cell.matches(".n")) return text || null;
  const number = parseFloat(text.replaceAll(",", "").replace("−", "-"));
  return Number.isNaN(number) ? null : number;
}

// Sort `table` by its entry in `orders`. Empty cells come last in both directions.
function sortTable(table) {
  const { column, sign } = orders.get(table.id);
  const rows = all("tbody tr", table).map((row) => [sortKey(row.cells[column]), row]);
  rows.sort(([a], [b]) => {
    if (a === null || b === null) return (a === null) - (b === null);
    return sign * (typeof a === "number" ? a - b : byName(a, b));
  });
  table.tBodies[0].append(...rows.map(([, row]) => row));
  for (const head of all("th", table)) head.removeAttribute("aria-sort");
  all("th", table)[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  table.classList.toggle("reordered", !(column === 0 && sign > 0));
}

function sortBy(head) {
  const table = head.closest("table");
  const before = orders.get(table.id);
  const first = head.matches(".n") && head.textContent !== "#" ? -1 : 1;
  orders.set(table.id, { column: head.cellIndex, sign: before?.column === head.cellIndex ? -before.sign : first });
  sortTable(table);
}

// Hide the rows that `form` filters out, and return its values as a query string. The other rows
// are ranked again by rating, however the table is sorted. A search by name changes no rank.
function filterRatings(form) {
  const wanted = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  const families = new Set();
  for (const group of all(".group")) {
    const rows = all("tbody tr", group);
    for (const row of rows) row.dataset.place ??= row.cells[0].textContent;
    let rank = 0;
    for (const row of rows.sort((a, b) => a.dataset.place - b.dataset.place)) {
      const { family, games } = row.querySelector("[data-family]").dataset;
      row.hidden = Number(games) < Number(wanted["min-games"] ?? 0) || family !== (wanted.family ?? family)
        || ("best-version" in wanted && families.has(family));
      if (row.hidden) continue;
      families.add(family);
      row.cells[0].textContent = ++rank;
      row.hidden = !row.querySelector("a").textContent.toLowerCase().includes((wanted.find ?? "").toLowerCase());
    }
    group.hidden = rows.every((row) => row.hidden);
    group.classList.toggle("reordered", rows.some((row) => row.hidden));
  }
  document.getElementById("no-match").hidden = all(".group").some((group) => !group.hidden);
  return new URLSearchParams(wanted).toString();
}

// Set the filters from the URL's fragment. They are kept there so that a link reproduces them.
function restoreFilters() {
  const form = document.getElementById("filters");
  if (!form) return;
  const given = new URLSearchParams(location.hash.slice(1));
  for (const field of form.elements) {
    if (field.type === "checkbox") field.checked = given.has(field.name);
    else field.value = given.get(field.name) ?? "";
  }
  form.hidden = false;
  filterRatings(form);
}

// Give each move's button the whole position, which board.js needs. The page lists only the
// squares that each move changes, as in "e2 e4P".
function expandMoves() {
  const [start, ...played] = all("#moves button");
  const ranks = start.dataset.position.split("/").map((rank) => [...rank.replace(/\d/g, (n) => "1".repeat(n))]);
  for (const button of played) {
    for (const [file, rank, piece = "1"] of button.dataset.changes.split(" ")) {
      ranks[8 - rank]["abcdefgh".indexOf(file)] = piece;
    }
    button.dataset.position = ranks.map((rank) => rank.join("")).join("/");
  }
}

function prepare() {
  for (const head of all("table.sorts th:not(:empty)")) head.tabIndex = 0;
  restoreFilters();
  for (const table of all("table.sorts")) if (orders.has(table.id)) sortTable(table);
}

const SORTING_HEAD = "table.sorts th:not(:empty)";
document.addEventListener("click", ({ target }) => target.matches(SORTING_HEAD) && sortBy(target));
document.addEventListener("keydown", ({ target, key }) => key === "Enter" && target.matches(SORTING_HEAD) && sortBy(target));
document.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("input", ({ target }) => {
  const choice = filterRatings(target.form);
  history.replaceState(null, "", choice ? `#${choice}` : location.pathname);
});
addEventListener("hashchange", restoreFilters);

if (document.querySelector(".board")) {
  document.body.insertAdjacentHTML("beforeend", `<svg width="0" height="0" aria-hidden="true"><defs>${PIECE_DRAWINGS}</defs></svg>`);
}
if (document.getElementById("board")) expandMoves();
drawBoards();
prepare();
keepFresh(prepare);
