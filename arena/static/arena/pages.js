// Draws boards and charts, steps through a game, and keeps live pages fresh.
"use strict";

const PLOTLY_URL = document.currentScript.dataset.plotly;
const SQUARE = 45;
const PIECES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent.append(element);
}

// `placement` is the first field of a FEN, of any size; `move` is like "e2e4".
function drawBoard(board, placement, move = "") {
  const ranks = placement.split("/").map((rank) => [...rank.replace(/\d/g, (n) => " ".repeat(n))]);
  board.setAttribute("viewBox", `0 0 ${ranks[0].length * SQUARE} ${ranks.length * SQUARE}`);
  board.replaceChildren();
  ranks.forEach((rank, row) => rank.forEach((letter, column) => {
    const [x, y] = [column * SQUARE, row * SQUARE];
    const name = "abcdefgh"[column] + (ranks.length - row);
    const square = { x, y, width: SQUARE, height: SQUARE };
    add(board, "rect", { ...square, class: (ranks.length - row + column) % 2 ? "dark" : "light" });
    if (move.includes(name)) add(board, "rect", { ...square, class: "moved" });
    if (board.id && (column === 0 || row === ranks.length - 1)) {
      add(board, "text", { x: x + 2, y: y + SQUARE - 2, class: "coordinate" }, name);
    }
    const kind = PIECES[letter.toLowerCase()];
    const [colour, other] = letter === letter.toUpperCase() ? ["white", "black"] : ["black", "white"];
    if (kind) add(board, "use", { href: `#${colour}-${kind}`, x, y });
    else if (letter !== " ") {
      add(board, "text", { x: x + SQUARE / 2, y: y + 33, fill: colour, stroke: other }, letter.toUpperCase());
    }
  }));
}

function showMove(button) {
  const list = button.parentElement;
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", "step");
  list.scrollTop = button.offsetTop - list.clientHeight / 2;
  const text = document.getElementById("state");
  if (text) text.textContent = button.dataset.position;
  else drawBoard(document.getElementById("board"), button.dataset.position, button.dataset.move);
  document.getElementById("comment").textContent = `${button.textContent}  ${button.title}`;
}

function step(by) {
  const moves = [...document.querySelectorAll("#moves button")];
  const now = moves.findIndex((button) => button.hasAttribute("aria-current"));
  if (moves.length) showMove(moves[Math.max(0, Math.min(moves.length - 1, now + by))]);
  return moves.length > 0;
}

function themeColour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const colour = getComputedStyle(probe).color;
  probe.remove();
  return colour;
}

let plotly;
async function drawCharts() {
  if (!document.querySelector(".chart")) return;
  // The script is large, so only pages with a chart load it.
  plotly ??= new Promise((onload) => {
    document.head.append(Object.assign(document.createElement("script"), { src: PLOTLY_URL, onload }));
  });
  await plotly;
  const [line, second, grid, text] = ["link-fg", "warn", "hairline-color", "body-quiet-color"].map(themeColour);
  const axis = { gridcolor: grid, zerolinecolor: text, automargin: true };
  for (const chart of document.querySelectorAll(".chart")) {
    chart.figure ??= chart.querySelector("script").textContent;
    const { data, layout } = JSON.parse(chart.figure);
    Plotly.react(chart, data, {
      ...layout,
      xaxis: { ...axis, zeroline: false, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
      legend: { orientation: "h", y: 1, yanchor: "bottom" },
      colorway: data[0].meta === "black" ? [second] : [line, second],
      font: { color: text, family: getComputedStyle(chart).fontFamily },
      margin: { t: 8, r: 8, b: 8, l: 8 },
      paper_bgcolor: "transparent",
      plot_bgcolor: "transparent",
      dragmode: false,
    }, { displayModeBar: false, responsive: true });
  }
}

function draw() {
  for (const board of document.querySelectorAll("[data-placement]")) {
    drawBoard(board, board.dataset.placement, board.dataset.squares);
  }
  step(Infinity);
  document.getElementById("multiverse")?.scrollTo({ left: 1e9 });
  drawCharts();
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.step) step(Number(target.dataset.step));
  if ("position" in target.dataset) showMove(target);
});
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (by && !event.altKey && !event.metaKey && step(by)) event.preventDefault();
});

// The server carries out a form once. A second click would only lose the first answer, which may
// hold a token.
const DOUBLE_CLICK_MS = 2000;
document.querySelector("form.action")?.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.timeStamp - form.sentAt < DOUBLE_CLICK_MS) event.preventDefault();
  else form.sentAt = event.timeStamp;
});

let shown;
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const page = new DOMParser().parseFromString(detail.serverResponse, "text/html").getElementById("page");
  // A login that has run out answers with the login page.
  if (!page && detail.xhr.status === 200) location.reload();
  detail.shouldSwap = Boolean(page) && page.outerHTML !== shown && getSelection().isCollapsed;
  if (detail.shouldSwap) {
    shown = page.outerHTML;
    document.querySelectorAll(".chart").forEach((chart) => window.Plotly?.purge(chart));
  }
});
document.addEventListener("htmx:afterSwap", draw);
new MutationObserver(drawCharts).observe(document.documentElement, { attributeFilter: ["data-theme"] });
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
draw();
