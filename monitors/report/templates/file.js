// Stands in for the server in a report file: shows the page that the address names, and sorts and
// searches its table. The pages were rendered, and users' text escaped, when the file was written.
const $ = (selector) => document.querySelector(selector);

const bytes = Uint8Array.from(atob($("#packed").textContent), (letter) => letter.charCodeAt(0));
const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
const pages = await new Response(unpacked).json();

function show() {
  const [key, query] = location.hash.split("?");
  const page = pages[key] ?? pages["#1"];
  document.title = `${page.title} · sourcesieve`;
  $("#page").innerHTML = page.body;
  if ($("#sources")) runTable(new URLSearchParams(query));
  if (query) $("#sources").scrollIntoView();
  else scrollTo(0, 0);
}

function runTable(query) {
  const form = $("#sources form");
  const body = $("#sources tbody");
  const more = $(".pager button");
  const rows = [...body.rows];
  const text = (row, column) => row.querySelector(`.${column}`).textContent;
  let limit = Number(more.dataset.rows);

  function list() {
    const { search, status, ring } = Object.fromEntries(new FormData(form));
    const matching = rows.filter(
      (row) =>
        text(row, "source").toLowerCase().includes(search.toLowerCase()) &&
        (!status || row.dataset.status === status) &&
        (!ring || text(row, "ring") === ring),
    );
    body.replaceChildren(...matching.slice(0, limit));
    more.hidden = matching.length <= limit;
    $(".pager span").textContent = matching.length
      ? `${body.rows.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}`
      : "No source in this file matches.";
  }

  function sort(heading, first) {
    const column = first.replace("-", "");
    const before = heading.ariaSort;
    const sign = (before ? before === "ascending" : first !== column) ? -1 : 1;
    const number = (row) => parseFloat(text(row, column).replaceAll(",", "") || sign * Infinity);
    const keys = new Map(rows.map((row) => [row, column === "source" ? text(row, column) : number(row)]));
    rows.sort((a, b) => sign * ((keys.get(a) > keys.get(b)) - (keys.get(a) < keys.get(b))));
    $("[aria-sort]")?.removeAttribute("aria-sort");
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    list();
  }

  for (const field of form.elements) field.value = query.get(field.name) ?? "";
  for (const link of document.querySelectorAll("[data-sort]")) {
    link.onclick = () => sort(link.parentElement, link.dataset.sort);
  }
  form.oninput = list;
  form.onsubmit = (event) => event.preventDefault();
  more.onclick = () => {
    limit *= 4;
    list();
  };
  list();
}

// In a notebook's frame, a plain link to "#2" would lead to the notebook's own address.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  if (link.dataset.sort) return;
  if (location.hash === link.getAttribute("href")) show();
  else location.hash = link.getAttribute("href");
});
addEventListener("hashchange", show);
show();
