"use strict";
// The page is complete without this script, which hides all but the build that the visitor asks for.

const byId = (id) => document.getElementById(id);
const [card, python, rocm] = ["card", "python", "rocm"].map(byId);
const NOISE = new Set(["amd", "ati", "radeon", "instinct", "rx", "graphics", "series", "gpu"]);
const MOST_SUGGESTIONS = 12;

// "AMD Radeon(TM) RX 5700XT 8GB" and "5700 xt" have the same words.
function words(name) {
  const plain = name.toLowerCase().replace(/\((tm|r)\)|\b\d+ ?gb?\b/g, " ");
  return (plain.match(/[a-z]+|\d+/g) || []).filter((word) => !NOISE.has(word)).join(" ");
}

const sections = [...document.querySelectorAll(".gpu")];
const names = sections.flatMap((section) => {
  const known = [...JSON.parse(section.dataset.cards), section.id, ...JSON.parse(section.dataset.aliases)];
  return known.map((name) => ({ name, section, words: words(name) }));
});
let shown = null;

function lookUp(typed) {
  const wanted = words(typed);
  if (!wanted) return { found: [], certain: false };
  const exact = names.filter((entry) => entry.words === wanted);
  if (exact.length) return { found: exact, certain: true };
  // Four digits name a family of cards. Fewer may be the start of another's name: 570 and 5700.
  const family = names.filter((entry) => ` ${entry.words} `.includes(` ${wanted} `));
  if (family.length && /\d{4}/.test(wanted)) return { found: family, certain: true };
  return { found: names.filter((entry) => ` ${entry.words}`.includes(` ${wanted}`)), certain: false };
}

function showCard() {
  const { found, certain } = lookUp(card.value);
  shown = certain && found.every((entry) => entry.section === found[0].section) ? found[0].section : null;
  for (const section of sections) section.hidden = section !== shown;
  byId("directory").hidden = shown !== null;
  byId("unknown").hidden = found.length > 0 || !/\d|\w{4}/.test(words(card.value));
  byId("matches").replaceChildren(...(shown ? [] : found.slice(0, MOST_SUGGESTIONS).map(suggestion)));
  showBuild();
}

function suggestion({ name, section }) {
  const button = document.createElement("button");
  button.textContent = name === section.id ? name : `${name} (${section.id})`;
  button.addEventListener("click", () => choose(lookUp(name).found.length > 1 ? section.id : name));
  return button;
}

function choose(name) {
  card.value = name;
  showCard();
}

// The recommended build comes first, so it is what a menu falls back to.
function fill(menu, values) {
  const kept = menu.dataset.chosen;
  const sorted = [...new Set(values)].sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  menu.replaceChildren(...sorted.map((value) => new Option(value)));
  menu.value = values.includes(kept) ? kept : values[0];
  menu.disabled = values.length === 0;
}

function showBuild() {
  const builds = shown ? [...shown.querySelectorAll("article")] : [];
  fill(python, builds.map((build) => build.dataset.python));
  const fitting = builds.filter((build) => build.dataset.python === python.value);
  fill(rocm, fitting.map((build) => build.dataset.rocm));
  for (const build of builds) build.hidden = !fitting.includes(build) || build.dataset.rocm !== rocm.value;
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  let copied = true;
  try {
    await navigator.clipboard.writeText(code.textContent);
  } catch {
    // A page served over plain HTTP has no clipboard object.
    getSelection().selectAllChildren(code);
    copied = document.execCommand("copy");
  }
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function followAddress() {
  const asked = new URLSearchParams(location.search).get("card");
  const section = sections.find((each) => `#${each.id}` === location.hash);
  choose(section ? section.id : (asked ?? card.value));
}

for (const button of document.querySelectorAll(".command button")) {
  button.hidden = false;
  button.addEventListener("click", () => copy(button));
}
for (const menu of [python, rocm]) {
  menu.addEventListener("change", () => {
    menu.dataset.chosen = menu.value;
    showBuild();
  });
}
for (const link of document.querySelectorAll("#directory a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    choose(link.hash.slice(1));
    scrollTo(0, 0);
  });
}
byId("cards").append(...sections.flatMap((section) => JSON.parse(section.dataset.cards).map((name) => new Option(section.id, name))));
byId("picker").hidden = false;
byId("picker").addEventListener("submit", (event) => event.preventDefault());
card.addEventListener("input", showCard);
addEventListener("hashchange", followAddress);
followAddress();
