// Draws chess boards as SVG, and lets the user step through a game's moves.

const SQUARE = 45;
const PIECES = { p: "pawn", n: "knight", b: "bishop", r: "rook", q: "queen", k: "king" };

function add(parent, tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  parent.append(element);
}

// Draw a position into the <svg> `board`. `placement` is the first field of a FEN, for a board of
// any size. The squares of `move`, such as "e2e4", are highlighted.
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
    if (board.id && column === 0) add(board, "text", { x: x + 1.5, y: y + 8, class: "coordinate" }, name.slice(1));
    if (board.id && row === ranks.length - 1) {
      add(board, "text", { x: x + SQUARE - 6.5, y: y + SQUARE - 2, class: "coordinate" }, name[0]);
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
  else {
    drawBoard(document.getElementById("board"), button.dataset.position, button.dataset.move);
    if (button.dataset.fen) document.getElementById("fen").textContent = button.dataset.fen;
  }
  document.getElementById("comment").textContent = `${button.textContent}  ${button.title}`;
  document.dispatchEvent(new Event("stepped"));
}

const moves = () => [...document.querySelectorAll("#moves button")];

// Return the index of the position that is shown, or -1 if none is.
export const currentStep = () => moves().findIndex((button) => button.hasAttribute("aria-current"));

// Show the position with the index `place`, or the nearest one. Return false if the page has
// no game to step through.
export function goTo(place) {
  const all = moves();
  if (all.length) showMove(all[Math.max(0, Math.min(all.length - 1, place))]);
  return all.length > 0;
}

// Draw every board on the page. A game starts at its last position.
export function drawBoards() {
  for (const board of document.querySelectorAll("[data-placement]")) {
    drawBoard(board, board.dataset.placement, board.dataset.squares);
  }
  if (currentStep() < 0) goTo(Infinity);
  document.getElementById("multiverse")?.scrollTo({ left: 1e9 });
}

document.addEventListener("click", ({ target }) => {
  if (target.dataset.step) goTo(currentStep() + Number(target.dataset.step));
  if (target.dataset.goTo) goTo(Number(target.dataset.goTo));
  if ("position" in target.dataset) showMove(target);
});
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (by && !event.altKey && !event.metaKey && goTo(currentStep() + by)) event.preventDefault();
});
