// The script of every admin page. It draws boards and charts, refreshes live pages, and handles
// copy buttons, menus and forms.
import { drawBoards } from "./board.js";
import { drawCharts } from "./charts.js";
import { keepFresh } from "./live.js";

const DOUBLE_CLICK_MS = 2000;

function draw() {
  drawBoards();
  drawCharts();
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  getSelection().selectAllChildren(source);
  // `navigator.clipboard` exists only in a secure context, such as HTTPS or localhost.
  if (navigator.clipboard) await navigator.clipboard.writeText(source.textContent);
  else document.execCommand("copy");
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.copy) copy(target);
  closeMenus(target);
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus(null));
document.addEventListener("change", ({ target }) => target.list && target.closest("form.filter")?.submit());

// Ignore the second submit of a double click. It would discard the response to the first, which
// may hold a token that is shown only once.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.matches("form.action, .buttons form")) return;
  if (event.timeStamp - form.sentAt < DOUBLE_CLICK_MS) return event.preventDefault();
  form.sentAt = event.timeStamp;
  event.submitter?.setAttribute("aria-busy", "true");
});
addEventListener("pageshow", () => document.querySelector("[aria-busy]")?.removeAttribute("aria-busy"));

// On a phone, a list's rows are shown as cards, so each cell needs its column's heading.
const headings = [...document.querySelectorAll("#result_list thead th")].map((cell) => cell.querySelector(".text")?.textContent.trim());
for (const row of document.querySelectorAll("#result_list tbody tr")) {
  [...row.cells].forEach((cell, column) => (cell.dataset.label = headings[column] ?? ""));
}

draw();
keepFresh(draw);
