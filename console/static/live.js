// Keeps a signed-in page current, tells the server that someone is watching, and sends answers without leaving the page.
"use strict";

const offline = document.getElementById("offline");
const title = document.title.replace(/^\(\d+\) /, "");
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const openCards = () => [...document.querySelectorAll("[data-approval]:not(.settled)")];

// settle puts an answer in the place of a card's buttons. The card keeps its size, so nothing moves under the pointer.
function settle(card, text, takesFocus) {
  if (card.classList.contains("settled")) return;
  const answer = card.querySelector(".answer");
  takesFocus ||= answer.contains(document.activeElement);
  const outcome = Object.assign(document.createElement("p"), { className: "outcome", textContent: text, tabIndex: -1 });
  answer.style.minHeight = answer.offsetHeight + "px";
  answer.replaceChildren(outcome);
  card.classList.add("settled");
  if (takesFocus) outcome.focus({ preventScroll: true });
}

function showProblem(card, text) {
  card.querySelector(".problem")?.remove();
  card.append(Object.assign(document.createElement("p"), { className: "notice problem", role: "alert", textContent: text }));
}

document.addEventListener("submit", async (event) => {
  const card = event.target.closest("[data-approval]");
  if (!card) return;
  event.preventDefault();
  if (card.ariaBusy) return;
  card.ariaBusy = "true";
  try {
    const response = await fetch(event.target.action, { method: "POST", body: new URLSearchParams(new FormData(event.target, event.submitter)) });
    if (response.status === 401) return location.reload();
    const page = parse(await response.text());
    if (response.ok) settle(card, page.getElementById("outcome").textContent, true);
    else showProblem(card, page.querySelector("[role=alert]").textContent);
  } catch {
    showProblem(card, "The server did not answer, so your answer may not have arrived.");
  } finally {
    card.ariaBusy = null;
  }
});

// A queue only grows, at its end. Of a card that is there, only the caution can change.
function mergeQueue(shown, fresh) {
  for (const card of [...fresh.children]) {
    const known = document.getElementById(card.id);
    const caution = known?.querySelector(".caution");
    const newCaution = card.querySelector(".caution");
    if (!known) shown.append(card);
    else if (caution && newCaution && caution.innerHTML !== newCaution.innerHTML) caution.replaceWith(newCaution);
  }
}

// placeOf names an element by the nearest id and its position below that, which holds from one refresh to the next.
function placeOf(element) {
  const anchor = element.closest("[id]");
  return { id: anchor.id, index: [...anchor.querySelectorAll(element.tagName)].indexOf(element), tag: element.tagName };
}

function elementAt({ id, index, tag }) {
  const anchor = document.getElementById(id);
  return index < 0 ? anchor : anchor?.querySelectorAll(tag)[index];
}

const lastContent = new WeakMap();

// replaceRegion keeps what is unfolded, and the focus. It waits while text is selected.
function replaceRegion(shown, fresh) {
  const isSelected = !getSelection().isCollapsed && shown.contains(getSelection().anchorNode);
  if (isSelected || lastContent.get(shown) === fresh.innerHTML) return;
  lastContent.set(shown, fresh.innerHTML);
  const unfolded = [...shown.querySelectorAll("details[open]")].map(placeOf);
  const focused = shown.contains(document.activeElement) && placeOf(document.activeElement);
  shown.replaceChildren(...fresh.childNodes);
  for (const place of unfolded) elementAt(place)?.setAttribute("open", "");
  if (focused) elementAt(focused)?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { headers: { "Toolgate-Page": document.body.dataset.page } });
  if (!response.ok) throw new Error(response.statusText);
  const page = parse(await response.text());
  localiseTimes(page);
  for (const shown of document.querySelectorAll("[data-live], [data-queue]")) {
    const fresh = page.getElementById(shown.id);
    if (shown.hasAttribute("data-queue")) mergeQueue(shown, fresh);
    else replaceRegion(shown, fresh);
  }
}

let knownWaiting;

function announce(waiting) {
  const ids = Object.keys(waiting);
  const badge = document.getElementById("waiting");
  if (badge.textContent !== String(ids.length)) badge.textContent = ids.length;
  badge.hidden = ids.length === 0;
  document.title = (ids.length ? `(${ids.length}) ` : "") + title;
  const added = ids.filter((id) => knownWaiting && !(id in knownWaiting));
  knownWaiting = waiting;
  if (window.Notification?.permission !== "granted" || document.hasFocus()) return;
  for (const id of added) {
    try {
      // With a tag, several open tabs make one notification.
      new Notification("A call waits for you", { body: waiting[id], tag: id }).onclick = () => {
        focus();
        location = `${document.body.dataset.session}/approvals/${id}`;
      };
    } catch {
      // Some phones notify only from a service worker. The count in the title remains.
    }
  }
}

async function pulse() {
  const body = new URLSearchParams(openCards().map((card) => ["shown", card.dataset.approval]));
  const response = await fetch(document.body.dataset.session + "/watch", { method: "POST", body });
  if (response.status === 401) return location.reload();
  const { waiting, ended } = await response.json();
  announce(waiting);
  for (const card of openCards()) {
    if (ended[card.dataset.approval] && !card.ariaBusy) settle(card, ended[card.dataset.approval]);
  }
}

function countDown() {
  for (const clock of document.querySelectorAll("[data-seconds]")) {
    clock.ends ??= Date.now() + 1000 * clock.dataset.seconds;
    const left = Math.max(0, Math.floor((clock.ends - Date.now()) / 1000));
    clock.textContent = left < 60 ? `${left} s left` : `${Math.floor(left / 60)} min left`;
  }
}

const failing = new Set();

// paced returns a function that starts work unless it is still running, or resting. Slow work rests longer.
function paced(work, restFactor) {
  let due = 0;
  return async () => {
    const began = performance.now();
    if (began < due) return;
    due = Infinity;
    await work().then(() => failing.delete(work), () => failing.add(work));
    offline.hidden = failing.size === 0;
    due = began + restFactor * (performance.now() - began);
  };
}

const notify = document.getElementById("notify");
if (notify && window.Notification?.permission === "default") {
  notify.hidden = false;
  notify.onclick = async () => (notify.hidden = (await Notification.requestPermission()) !== "default");
}

const pacedPulse = paced(pulse, 1);
const pacedRefresh = paced(refresh, 10);
const isLive = document.querySelector("[data-live], [data-queue]");
for (const region of document.querySelectorAll("[data-live]")) lastContent.set(region, region.innerHTML);
new Worker("/static/tick.js").onmessage = () => {
  pacedPulse();
  countDown();
  if (isLive && !document.hidden) pacedRefresh();
};
pacedPulse();
