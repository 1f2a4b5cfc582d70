// Shortcuts, and guards against slips. Every page works without this file.
"use strict";

const typing = "textarea, input:not([type=checkbox]), select";
const pressable = "a, button, summary";
const root = document.documentElement;
// Long enough to cover a double press, and shorter than it takes to read a message.
const PAUSE_MS = 400;
// Not every browser tells a page that its request was stopped, so a save holds it only this long.
const SAVE_MS = 1500;
let timer;

document.addEventListener("keydown", (event) => {
  // A key that is held down must not label messages that nobody has read.
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const focus = event.target;
  const isEnter = event.key === "Enter";
  if (isEnter ? focus.closest(pressable) : focus.closest(typing)) return;
  // On some layouts the number row types other characters.
  const names = [event.key.toLowerCase(), event.code.replace("Digit", "")];
  const controls = [...document.querySelectorAll("[data-key]")];
  const control = names
    .map((name) => controls.find((each) => each.dataset.key.toLowerCase() === name))
    .find(Boolean);
  if (!control) return;
  event.preventDefault();
  if (control.matches("[type=checkbox]")) control.parentElement.scrollIntoView({ block: "nearest" });
  if (control.matches("select")) control.focus();
  else control.click();
});

// The root is "pausing" while an item has only just appeared, and "busy" while a form is sent.
function holdAs(state, milliseconds) {
  clearTimeout(timer);
  root.className = state;
  timer = setTimeout(() => (root.className = ""), milliseconds);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  const { listed } = form.elements;
  if (listed && !listed.value && event.submitter?.dataset.key === "Enter") {
    event.preventDefault();
    listed.focus();
  } else if ((event.submitter?.formMethod || form.method) === "post") {
    const tooSoon = root.className === "pausing" && form.dataset.item;
    if (tooSoon || root.className === "busy") event.preventDefault();
    else holdAs("busy", SAVE_MS);
  }
});

root.className = "pausing";
window.addEventListener("pageshow", () => {
  holdAs("pausing", PAUSE_MS);
  restoreTicks();
});

// The tab remembers ticks, by message. A browser's own memory goes by a box's place on the page,
// where Back may find another item.
function tickNames(box) {
  if (box.name === "seq") return box.value.split(" ").map((seq) => `seq ${seq}`);
  return [`label ${box.value} on ${box.form.dataset.item}`];
}

function restoreTicks() {
  for (const box of document.querySelectorAll("[data-item] [type=checkbox]")) {
    const kept = tickNames(box).map((name) => sessionStorage.getItem(name));
    if (kept.some(Boolean)) box.checked = !kept.includes("false");
  }
  countCovered();
}

function countCovered() {
  const covered = document.getElementById("covered");
  if (!covered) return;
  const form = covered.closest("form");
  let count = new FormData(form).getAll("seq").flatMap((value) => value.split(" ")).length;
  // A campaign's form lists only some of its texts, and covers all that are not unticked.
  count += Number(covered.dataset.total ?? 0);
  for (const box of form.querySelectorAll("[data-copies]:not(:checked)")) count -= box.dataset.copies;
  covered.textContent = `${count.toLocaleString("en")} message${count === 1 ? "" : "s"}`;
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-item] [type=checkbox]")) return;
  countCovered();
  for (const name of tickNames(target)) sessionStorage.setItem(name, target.checked);
});

// A text far over the limit is refused unread, and so could not be shown again.
document.addEventListener("input", ({ target }) => {
  const { most, tooLong } = target.dataset;
  if (most) target.setCustomValidity([...target.value].length > Number(most) ? tooLong : "");
});
