// Refreshes a page that is marked `data-live`, by fetching it again every few seconds. Only the
// nodes that differ are changed, so the focus, selected text and open menus survive.

const EVERY_MS = 2000;
const PATIENCE_MS = 15000;

function copyAttributes(old, fresh) {
  for (const { name } of [...old.attributes]) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// Return the key by which an old node is matched with a fresh one. It includes a link's or form's
// target, so that a focused control never turns into one that leads elsewhere.
function identity(node) {
  const attribute = (name) => node.getAttribute?.(name) ?? "";
  return [node.nodeName, attribute("id"), attribute("href"), attribute("action"), node.classList?.contains("chart")].join();
}

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
  } else if (old.classList.contains("chart")) {
    old.querySelector("script").textContent = fresh.querySelector("script").textContent;
  } else {
    copyAttributes(old, fresh);
    updateChildren(old, fresh);
  }
}

function updateChildren(old, fresh) {
  const unused = new Map();
  for (const node of old.childNodes) unused.set(identity(node), [...(unused.get(identity(node)) ?? []), node]);
  const wanted = [...fresh.childNodes].map((node) => {
    const twin = unused.get(identity(node))?.shift();
    if (twin) update(twin, node);
    return twin ?? node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  // Moving a node drops its focus and selection. So the node that has either stays in place, and
  // its siblings are moved around it.
  const inUse = [document.activeElement, getSelection().anchorNode];
  const fixed = wanted.findIndex((node) => node.parentNode === old && inUse.some((one) => one && node.contains(one)));
  const start = Math.max(fixed, 0);
  if (fixed < 0 && wanted.length && old.firstChild !== wanted[0]) old.prepend(wanted[0]);
  for (let i = start - 1; i >= 0; i--) if (wanted[i].nextSibling !== wanted[i + 1]) wanted[i + 1].before(wanted[i]);
  for (let i = start + 1; i < wanted.length; i++) if (wanted[i].previousSibling !== wanted[i - 1]) wanted[i - 1].after(wanted[i]);
}

async function fetchPage() {
  const reply = await fetch(location.href, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (reply.status >= 500) throw new Error(reply.statusText);
  return new DOMParser().parseFromString(await reply.text(), "text/html").getElementById("page");
}

// Refresh the page for as long as it is live, and call `afterChange` after each refresh.
export async function keepFresh(afterChange) {
  const [page, warning] = ["page", "offline"].map((id) => document.getElementById(id));
  let answered = new Date();
  while (page?.hasAttribute("data-live")) {
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
    if (document.hidden) continue;
    let fresh;
    try {
      fresh = await fetchPage();
    } catch {
      warning.textContent = `The server does not answer. This page is as it was at ${answered.toLocaleTimeString()}, and goes on when the server is back.`;
      warning.hidden = false;
      continue;
    }
    // If the login has expired, the reply is the login page, which has no #page element.
    if (!fresh) return location.reload();
    [answered, warning.hidden] = [new Date(), true];
    update(page, fresh);
    afterChange();
  }
}
