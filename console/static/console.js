// Pages work without this script. It adds the session's key to addresses that lack one, and keeps lists current.
"use strict";

// Unlike cookies, localStorage is not shared between ports.
const entrance = document.getElementById("entrance");
if (document.body.dataset.session) {
  localStorage.session = document.body.dataset.session;
} else if (entrance && localStorage.session === entrance.dataset.stale) {
  delete localStorage.session;
} else if (entrance?.dataset.next && /^\/c\/\w+$/.test(localStorage.session)) {
  location.replace(localStorage.session + entrance.dataset.next);
}

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// The second click of a double click can land on the next page, on a button that nobody has read.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

// Unlike the clipboard API, execCommand also works without HTTPS.
for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(button.previousElementSibling);
    if (document.execCommand("copy")) button.textContent = "Copied";
  });
}

// Back can bring up a page from memory, whose forms the server would take for repeats.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.reload();
});

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const today = at.toDateString() === new Date().toDateString();
    time.textContent = at.toLocaleString([], today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
  }
}

// Nothing in a queue moves under the pointer: what is new goes last, and what is gone stays, greyed out.
function mergeQueue(shown, fresh) {
  const waiting = new Set([...fresh.children].map((item) => item.id));
  for (const item of shown.children) item.inert = !waiting.has(item.id);
  shown.append(...[...fresh.children].filter((item) => !document.getElementById(item.id)));
  document.title = (waiting.size ? `(${waiting.size}) ` : "") + title;
}

function isBeingRead(region) {
  return region.querySelector("details[open], :focus-visible") || !getSelection().isCollapsed;
}

async function refresh() {
  const began = performance.now();
  try {
    const response = await fetch(location.href, { headers: { "Toolgate-Page": document.body.dataset.page } });
    if (response.status === 401) return location.reload();
    if (response.status >= 500) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("live") ?? document.createElement("div");
    localiseTimes(fresh);
    if (isQueue) mergeQueue(live, fresh);
    else if (!isBeingRead(live) && live.innerHTML !== fresh.innerHTML) live.replaceChildren(...fresh.childNodes);
    offline.hidden = true;
  } catch {
    offline.hidden = false;
  }
  // A search that is slow is repeated less often.
  setTimeout(refresh, Math.max(document.hidden ? 10000 : 1500, 10 * (performance.now() - began)));
}

const title = document.title;
const live = document.getElementById("live");
const offline = document.getElementById("offline");
const isQueue = live?.hasAttribute("data-queue");
localiseTimes(document);
if (live) setTimeout(refresh, 1000);
