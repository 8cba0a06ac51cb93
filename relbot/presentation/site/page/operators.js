"use strict";
// The table is complete without this script, which hides the rows that the visitor does not ask for.

const byId = (id) => document.getElementById(id);
const fields = { words: byId("words"), state: byId("state") };
// People type GroupNorm, torch.topk or aten::add_ for native_group_norm, topk and add_.
const bare = (name) => name.toLowerCase().replace(/^(?:\w+\.)+(?=\w)|^aten::/, "").replace(/[^a-z0-9]/g, "");
const rows = [...byId("operators").tBodies[0].rows].map((row) => ({
  row,
  name: bare(row.cells[0].textContent),
  states: [...row.querySelectorAll("td, .badge")].map((cell) => cell.textContent.trim()),
}));

function show() {
  // Conv2d runs convolution, and BatchNorm2d native_batch_norm.
  const words = fields.words.value.split(/\s+/).map((word) => bare(word).replace(/[123]d$/, ""));
  const state = fields.state.value;
  for (const { row, name, states } of rows) {
    row.hidden = !words.every((word) => name.includes(word)) || (state !== "" && !states.includes(state));
  }
  const shown = rows.filter(({ row }) => !row.hidden).length;
  byId("count").textContent = shown
    ? `${shown} of ${rows.length} operators`
    : "No operator fits. A function that is missing here may be made of others, or was not tested.";
}

function remember() {
  const address = new URL(location.href);
  const chosen = Object.entries(fields).map(([name, field]) => [name, field.value]);
  address.search = new URLSearchParams(chosen.filter(([, value]) => value));
  history.replaceState(null, "", address);
}

for (const [name, field] of Object.entries(fields)) {
  field.value = new URLSearchParams(location.search).get(name) ?? "";
  field.addEventListener("input", () => {
    show();
    remember();
  });
}
byId("search").hidden = false;
byId("search").addEventListener("submit", (event) => event.preventDefault());
show();
