"use strict";
// Names reach the page through text nodes only, so they are never read as markup.
const { TILE, FULL, NO_VALUE } = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog");
const byId = (id) => document.getElementById(id);
const PLOT = { left: 46, top: 8, width: 1054, height: 240 };
const LINES = 12; // These are shown at first, and the others have a box to tick.
let views, styles, current; // They belong to the open view.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS(byId("chart").namespaceURI, tag), attributes, children);

// Numbers sort downwards first and text upwards. Empty cells stay last, and the footer stays put.
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const numeric = heading.classList.contains("n");
  const before = heading.getAttribute("aria-sort");
  const falling = before ? before === "ascending" : numeric;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", falling ? "descending" : "ascending");
  const keyed = [...body.rows].map((row) => {
    const cell = row.cells[heading.cellIndex];
    return { row, key: numeric ? cell.dataset.v : cell.textContent };
  });
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  keyed.sort((a, b) => !a.key - !b.key || (a.key ? compare(a.key, b.key) * (falling ? -1 : 1) : 0));
  body.append(...keyed.map(({ row }) => row));
}

function stroke(name) {
  const [, colour, dash, bold] = styles[name];
  const width = bold ? 2.4 : 1.5;
  return { stroke: colour, "stroke-width": width, "stroke-dasharray": dash.map((step) => step * width).join(" ") };
}

const across = (view, frame) => PLOT.left + (PLOT.width * frame) / view.frames;
const down = (overlap) => PLOT.top + PLOT.height * (1 - overlap);

function axes(view) {
  const marks = [];
  for (const overlap of [0, 0.25, 0.5, 0.75, 1]) {
    const y = down(overlap);
    marks.push(svg("line", { x1: PLOT.left, x2: PLOT.left + PLOT.width, y1: y, y2: y }));
    marks.push(svg("text", { x: PLOT.left - 5, y: y + 4, "text-anchor": "end" }, overlap));
  }
  const power = 10 ** Math.max(0, Math.floor(Math.log10(view.frames / 10)));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => view.frames / size <= 10);
  for (let frame = 0; frame <= view.frames; frame += step) {
    marks.push(svg("text", { x: across(view, frame), y: down(0) + 18, "text-anchor": "middle" }, frame));
  }
  marks.push(svg("text", { x: across(view, view.frames / 2), y: down(0) + 36, "text-anchor": "middle" }, "frame"));
  marks.push(svg("text", { transform: `translate(10 ${down(0.5)}) rotate(-90)`, "text-anchor": "middle" }, "overlap"));
  return marks;
}

function line(view, tracker) {
  const points = [];
  [...atob(tracker.overlaps)].forEach((sign, bin) => {
    const value = sign.charCodeAt(0);
    const frame = Math.min(bin * view.step + (view.step + 1) / 2, view.frames);
    if (value !== NO_VALUE) points.push(`${across(view, frame).toFixed(1)} ${down(value / FULL).toFixed(1)}`);
  });
  const path = svg("path", { d: points.length ? `M${points.join("L")}` : "", ...stroke(tracker.name) });
  const group = svg("g", {}, svg("title", {}, tracker.name), path);
  if (tracker.failure) {
    group.append(svg("circle", { cx: across(view, tracker.failure), cy: down(0), r: 4, fill: stroke(tracker.name).stroke }));
  }
  return group;
}

function scoreRow(tracker, group, shown) {
  const box = html("input", { type: "checkbox" });
  box.checked = shown;
  box.onchange = () => (group.style.display = box.checked ? "" : "none");
  box.onchange();
  const sample = svg("svg", { width: 34, height: 8 }, svg("path", { d: "M0 4H34", ...stroke(tracker.name) }));
  const numbers = [...tracker.scores, tracker.failure ?? ""].map((text) => html("td", { class: "n", "data-v": text }, text));
  const row = html("tr", {}, html("td", {}, html("label", {}, box, sample, tracker.name)), ...numbers);
  row.onmouseenter = () => group.classList.add("chosen");
  row.onmouseleave = () => group.classList.remove("chosen");
  return row;
}

function thumbnail(view, caption, index) {
  const [width, height] = TILE;
  const tile = html("div", { role: "img", "aria-label": caption });
  Object.assign(tile.style, { width: `${width}px`, height: `${height}px`, background: `url(${view.sheet}) ${-index * width}px 0` });
  return html("figure", {}, tile, html("figcaption", {}, caption));
}

function show(index) {
  const view = views[index];
  current = index;
  byId("name").textContent = view.name;
  byId("facts").textContent = view.facts;
  byId("video").hidden = !view.video;
  byId("video").href = view.video ?? "";
  byId("previous").disabled = !views[index - 1];
  byId("next").disabled = !views[index + 1];
  const lines = view.trackers.map((tracker) => line(view, tracker));
  byId("chart").replaceChildren(...axes(view), ...[...lines].reverse());
  const headings = ["Tracker", ...view.measures, "first failure"].map((title, column) =>
    html("th", { scope: "col", class: column ? "n" : "" }, html("button", {}, title)));
  byId("scores").tHead.replaceChildren(html("tr", {}, ...headings));
  byId("scores").tBodies[0].replaceChildren(...view.trackers.map((tracker, row) => scoreRow(tracker, lines[row], row < LINES)));
  byId("about").textContent = `Point at a row to pick out its line. A dot marks the first failure: ${view.failure}.`
    + (view.sheet ? " In the thumbnails, the truth is green, and each tracker has the colour of its line." : "");
  byId("thumbnails").replaceChildren(...(view.sheet ? view.captions : []).map((caption, tile) => thumbnail(view, caption, tile)));
  if (!dialog.open) dialog.showModal();
}

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  const link = event.target.closest("a[data-sequence]");
  if (heading) sortBy(heading);
  if (link) {
    event.preventDefault();
    ({ views, styles } = JSON.parse(link.closest("section").querySelector("script").textContent));
    show(views.findIndex((view) => view.id === link.dataset.sequence));
  }
});
byId("previous").onclick = () => show(current - 1);
byId("next").onclick = () => show(current + 1);
byId("close").onclick = () => dialog.close();
