// Pages work without this script. It adds the session's key to addresses that lack one, and shows local times.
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

// This makes Back to a form's result, or a reload of it, ask for the page and not send the form again.
history.replaceState(null, "");

function localiseTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const today = at.toDateString() === new Date().toDateString();
    time.textContent = at.toLocaleString([], today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" });
  }
}

localiseTimes(document);
for (const zone of document.getElementsByName("zone")) zone.value = new Date().getTimezoneOffset();
