
const PAGE = 20;
const [filter, shown, more] = ["filter", "shown", "more"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("#matrix tbody tr")].map((row) => ({
  row,
  words: row.firstElementChild.textContent.toLowerCase(),
}));
let limit = PAGE;

function draw() {
  const wanted = filter.value.toLowerCase().split(/\s+/);
  let matches = 0;
  for (const { row, words } of rows) {
    const hidden = !wanted.every((word) => words.includes(word)) || ++matches > limit;
    if (row.hidden !== hidden) row.hidden = hidden;
  }
  const of = matches.toLocaleString("en") + (filter.value.trim() ? " matching" : "");
  shown.textContent = `Showing ${Math.min(matches, limit)} of ${of} node${matches === 1 ? "" : "s"}`;
  more.hidden = matches <= limit;
}

if (filter) {
  filter.addEventListener("input", () => { limit = PAGE; draw(); });
  more.addEventListener("click", () => { limit *= 5; draw(); });
  draw();
}

// Paper cannot be clicked.
let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details:not([open])")];
  for (const one of opened) one.open = true;
});
addEventListener("afterprint", () => { for (const one of opened) one.open = false; });
