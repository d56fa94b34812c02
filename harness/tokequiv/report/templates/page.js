"use strict";
// The page reads whole without this script, which shows the controls that need it.
const filters = document.querySelector("[data-filters]");
const items = [...document.querySelectorAll("[data-item]")];

function applyFilters() {
  const wanted = filters.querySelector("input").value.toLowerCase();
  const chosen = [...filters.querySelectorAll("select")].filter((select) => select.value);
  for (const item of items) {
    item.hidden =
      !item.textContent.toLowerCase().includes(wanted) ||
      chosen.some((select) => item.dataset[select.name] !== select.value);
  }
  filters.querySelector("output").value = `${items.filter((item) => !item.hidden).length} of ${items.length}`;
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.matches("details")) Object.assign(target, { hidden: false, open: true });
}

if (filters) {
  filters.hidden = false;
  filters.addEventListener("input", applyFilters);
  applyFilters();
}

reveal(location.hash);
for (const link of document.querySelectorAll('a[href^="#"]')) {
  link.addEventListener("click", () => reveal(link.hash));
}

for (const button of document.querySelectorAll("[data-copy]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    const code = button.previousElementSibling;
    getSelection().selectAllChildren(code); // still there to copy by hand where the clipboard is denied
    navigator.clipboard?.writeText(code.textContent).then(
      () => (button.textContent = "Copied"),
      () => {},
    );
  });
}
