// The table of nodes, a page at a time.

const PAGE = 20, inOrder = new Intl.Collator("en", { numeric: true }).compare;
const listing = { by: null, descending: false, first: 0, rows: [...ids.keys()] };
const tableColumns = [
  { name: "id", heading: "node", valueOf: (row) => ids[row] },
  { name: "state", heading: "state", valueOf: stateOf, textOf: stateOf },
  ...[...columns].filter(([name]) => name !== "group").map(([name, values]) => (
    { name, heading: headingOf(name), valueOf: (row) => values[row], textOf: (row) => cellOf(name, row) }
  )),
];

/** Finds and sorts the rows. Those without a value come last, either way. */
function arrangeRows() {
  const wanted = byId("search").value.trim().toLowerCase(), { by, descending } = listing;
  const texts = (row) => [stateOf(row), columns.get("role")?.[row] ?? ""];
  listing.rows = [...ids.keys()].filter((row) => ids[row].toLowerCase().includes(wanted) || texts(row).some((text) => `${text}`.toLowerCase() === wanted));
  if (by) {
    listing.rows.sort((one, other) => {
      const [a, b] = [by.valueOf(one), by.valueOf(other)];
      if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
      return (descending ? -1 : 1) * (typeof a === "string" ? inOrder(a, b) : (a > b) - (a < b));
    });
  }
  turnTo(0);
}

function turnTo(first) {
  const { rows } = listing, shown = rows.slice(first, first + PAGE);
  listing.first = first;
  byId("table").tBodies[0].replaceChildren(...shown.map((row) => html(
    "tr", { "data-row": row },
    html("th", { scope: "row" }, html("button", { type: "button", class: "link", "data-node": ids[row] }, ids[row])),
    ...tableColumns.slice(1).map(({ name, textOf }) => html("td", { "data-name": name }, textOf(row))),
  )));
  byId("found").textContent = rows.length ? `${figure(first + 1)} to ${figure(first + shown.length)} of ${figure(rows.length)}` : "No node matches.";
  [byId("previous").disabled, byId("next").disabled] = [first === 0, first + PAGE >= rows.length];
  markChosenRow();
}

function markChosenRow() {
  for (const line of byId("table").tBodies[0].rows) line.setAttribute("aria-current", Number(line.dataset.row) === chosen.row);
}

function wireTable() {
  const heads = tableColumns.map((column) => {
    const head = html("th", { scope: "col", "data-name": column.name }, html("button", { type: "button" }, column.heading));
    head.addEventListener("click", () => {
      Object.assign(listing, { by: column, descending: listing.by === column && !listing.descending });
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", listing.descending ? "descending" : "ascending");
      arrangeRows();
    });
    return head;
  });
  byId("table").tHead.append(html("tr", {}, ...heads));
  byId("search").addEventListener("input", arrangeRows);
  byId("previous").addEventListener("click", () => turnTo(listing.first - PAGE));
  byId("next").addEventListener("click", () => turnTo(listing.first + PAGE));
}
