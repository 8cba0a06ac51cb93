// The page is complete without this script, which hides all but the build that the visitor asks for.
// The choice lives in the page's address, and only the visitor changes it.

const MOST_COMPLETIONS = 12;
const MOST_NEAREST = 4;

const byId = (id) => document.getElementById(id);
const fields = { card: byId("card"), python: byId("python"), rocm: byId("rocm") };
const sections = [...document.querySelectorAll(".gpu")];
const cards = sections.flatMap((section) => JSON.parse(section.dataset.cards).map((name) => [name, section.id]));
let typing = false; // one step of the history holds all the keys of one name

function addressed() {
  const query = new URLSearchParams(location.search);
  const choice = Object.fromEntries(Object.keys(fields).map((name) => [name, query.get(name)?.slice(0, 1000) ?? ""]));
  const linked = sections.find((section) => `#${section.id}` === location.hash);
  return linked ? { ...choice, card: linked.id } : choice;
}

function choose(change, byTyping = false) {
  const choice = { ...addressed(), ...change };
  const address = new URL(location.href);
  address.search = new URLSearchParams(Object.entries(choice).filter(([, value]) => value));
  address.hash = "";
  show(choice);
  history[byTyping && typing ? "replaceState" : "pushState"](null, "", address);
  typing = byTyping;
}

function show(choice) {
  if (fields.card.value !== choice.card) fields.card.value = choice.card;
  fillMenu("python", choice.python);
  fillMenu("rocm", choice.rocm);
  const section = showCard(choice.card);
  if (section) showBuild(section, choice);
}

// A menu is the same for every card, so that no choice can drop out of it.
function fillMenu(name, chosen) {
  const built = [...document.querySelectorAll("article")].map((build) => build.dataset[name]);
  const values = [...new Set([...built, chosen])].filter(Boolean);
  values.sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  fields[name].replaceChildren(new Option("Any", ""), ...values.map((value) => new Option(value)));
  fields[name].value = chosen;
}

function showCard(typed) {
  const { verdict, archs } = matchCard(typed);
  const shown = verdict === "found" ? byId(archs[0]) : null;
  for (const section of sections) section.hidden = section !== shown;
  byId("directory").hidden = shown !== null;
  byId("question").hidden = verdict !== "ambiguous";

  let choices = [];
  if (verdict === "ambiguous") choices = archs.map((arch) => button(called(arch), { card: arch }));
  if (verdict === "unknown" || verdict === "vague") choices = completions(typed);
  byId("matches").replaceChildren(...choices);

  const sentences = [...document.querySelectorAll("[data-verdict]")];
  for (const sentence of sentences) sentence.hidden = sentence.dataset.verdict !== verdict;
  const unfinished = !typed.trim() || (verdict === "unknown" && (choices.length > 0 || typed.length < 3));
  byId("unknown").hidden = unfinished || sentences.every((sentence) => sentence.hidden);
  byId("unserved").textContent = archs.map(called).join(" or ");
  return shown;
}

function called(arch) {
  const name = table.called[arch];
  return name && arch.startsWith("gfx") ? `${arch} (${name})` : (name ?? arch);
}

function completions(typed) {
  const start = words(typed).filter((word) => !["amd", "radeon"].includes(word)).join(" ");
  const fitting = cards.filter((card) => start && ` ${words(card.join(" ")).join(" ")}`.includes(` ${start}`));
  return fitting.slice(0, MOST_COMPLETIONS).map(([name, arch]) => button(`${name} (${arch})`, { card: name }));
}

function showBuild(section, choice) {
  // relbot has ranked the builds. This only leaves out those that the menus rule out.
  const builds = [...section.querySelectorAll("article")].sort((a, b) => a.dataset.rank - b.dataset.rank);
  const fits = (build, name) => !choice[name] || build.dataset[name] === choice[name];
  const best = builds.find((build) => fits(build, "python") && fits(build, "rocm"));
  for (const build of builds) build.hidden = build !== best;

  const notice = section.querySelector(".no-such-build");
  if (!notice) return;
  notice.hidden = best !== undefined;
  const wanted = [choice.python && `Python ${choice.python}`, choice.rocm && `ROCm ${choice.rocm}`];
  notice.querySelector(".wanted").textContent = wanted.filter(Boolean).join(" and ");
  // The visitor's choices are given up one by one. Another Python is easier to get than another ROCm.
  const onTheirRocm = builds.filter((build) => fits(build, "rocm") || "bringsRocm" in build.dataset);
  const onTheirPython = builds.filter((build) => fits(build, "python"));
  const onBoth = onTheirRocm.filter((build) => onTheirPython.includes(build));
  const nearest = [...new Set([...onBoth, ...onTheirRocm, ...onTheirPython, ...builds])].slice(0, MOST_NEAREST);
  notice.querySelector(".choices").replaceChildren(
    ...nearest.map(({ dataset: { torch, python, rocm } }) =>
      button(`PyTorch ${torch} · Python ${python} · ROCm ${rocm}`, { python, rocm }),
    ),
  );
  for (const link of notice.querySelectorAll("a.ask")) {
    const form = new URL(link.href);
    form.searchParams.set("python", choice.python);
    form.searchParams.set("rocm", choice.rocm);
    link.href = form;
  }
}

function button(label, change) {
  const made = document.createElement("button");
  made.textContent = label;
  made.addEventListener("click", () => choose(change));
  return made;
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
  typing = false;
  show(addressed());
}

for (const each of document.querySelectorAll(".command button")) {
  each.hidden = false;
  each.addEventListener("click", () => copy(each));
}
for (const name of ["python", "rocm"]) {
  fields[name].addEventListener("change", () => choose({ [name]: fields[name].value }));
}
for (const link of document.querySelectorAll("#directory a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    choose({ card: link.hash.slice(1) });
    scrollTo(0, 0);
  });
}
fields.card.addEventListener("input", () => choose({ card: fields.card.value }, true));
fields.card.addEventListener("change", () => (typing = false));
byId("cards").append(...cards.map(([name, arch]) => new Option(arch, name)));
byId("picker").hidden = false;
byId("picker").addEventListener("submit", (event) => event.preventDefault());
byId("not-for-serving")?.toggleAttribute("hidden", location.protocol === "file:");
addEventListener("popstate", followAddress);
followAddress();
