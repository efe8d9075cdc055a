"use strict";
const table = document.querySelector("table");
const groups = [...table.tBodies];
const [nameBox, statusBox, ruleBox, shown] = ["name", "status", "rule", "shown"].map((id) =>
  document.getElementById(id),
);
const cellText = (group, column) => group.rows[0].cells[column].textContent.trim();

function filter() {
  const wanted = nameBox.value.trim().toLowerCase();
  for (const group of groups) {
    group.hidden = !(
      cellText(group, 0).toLowerCase().includes(wanted) &&
      (!statusBox.value || group.dataset.status === statusBox.value) &&
      (!ruleBox.value || group.dataset.rules.split(" ").includes(ruleBox.value))
    );
  }
  shown.textContent = `${groups.filter((group) => !group.hidden).length} of ${groups.length}`;
}

function sortBy(heading) {
  const order = heading.getAttribute("aria-sort");
  const ascending = order ? order === "descending" : !heading.classList.contains("number");
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const keyed = groups.map((group) => [cellText(group, heading.cellIndex), group]);
  keyed.sort(([a], [b]) => (ascending ? compare(a, b) : compare(b, a)));
  const sorted = document.createDocumentFragment();
  for (const [, group] of keyed) sorted.append(group);
  table.append(sorted);
}

function colour(diff) {
  const lines = diff.textContent.replace(/\n$/, "").split("\n");
  const body = document.createElement("div");
  const kinds = { "+": "added", "-": "removed", "@": "hunk" };
  let inHeader = false;
  for (const line of lines) {
    if (line.startsWith("diff --git ")) inHeader = true;
    else if (line.startsWith("@@")) inHeader = false;
    if (inHeader && !line.startsWith("+++ ")) continue;
    const row = body.appendChild(document.createElement("div"));
    row.className = inHeader ? "file" : (kinds[line[0]] ?? "");
    row.textContent = inHeader ? line.replace(/^\+\+\+ ("?)b\//, "$1") : line;
  }
  diff.replaceChildren(body);
}

function toggle(group) {
  const opening = group.rows.length === 1;
  if (opening) {
    group.append(group.querySelector("template").content.cloneNode(true));
    group.querySelectorAll(".diff").forEach(colour);
  } else {
    group.rows[1].remove();
  }
  group.querySelector("button").setAttribute("aria-expanded", opening);
}

table.addEventListener("click", ({ target }) => {
  if (target.closest("thead th")) sortBy(target.closest("th"));
  else if (target.closest(".summary") && !target.closest("a")) toggle(target.closest("tbody"));
});
for (const box of [nameBox, statusBox, ruleBox]) box.addEventListener("input", filter);
filter();
