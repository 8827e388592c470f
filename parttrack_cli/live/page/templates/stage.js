// The picture with its boxes: zooming, panning, and drawing, moving and resizing boxes.

import { clamp, clip, colourOf, edit, element, estimateAt, state, update } from "./state.js";

const [view, stage, picture] = ["view", "stage", "picture"].map(element);
const HANDLES = ["n", "s", "w", "e", "nw", "ne", "sw", "se"];
const SLIP = 3; // screen pixels by which a click may move
const camera = { zoom: 1, x: 0, y: 0 }; // x and y are the picture's offset from the middle of the view

// Multiply the zoom while a point, measured from the middle of the view, stays in place.
export function zoom(factor, x = 0, y = 0) {
  factor = clamp(camera.zoom * factor, 1, 64) / camera.zoom;
  camera.zoom *= factor;
  pan((camera.x - x) * (factor - 1), (camera.y - y) * (factor - 1));
}

export function pan(right, down) {
  const [width, height] = [picture.width * clip.pixelAspect, picture.height];
  const scale = camera.zoom * Math.min(view.clientWidth / width, view.clientHeight / height);
  const [spareX, spareY] = [width * scale - view.clientWidth, height * scale - view.clientHeight];
  camera.x = clamp(camera.x + right, -Math.max(spareX, 0) / 2, Math.max(spareX, 0) / 2);
  camera.y = clamp(camera.y + down, -Math.max(spareY, 0) / 2, Math.max(spareY, 0) / 2);
  place(stage, [camera.x - spareX / 2, camera.y - spareY / 2, width * scale, height * scale], "px");
  picture.style.imageRendering = scale > 5 ? "pixelated" : "auto";
}

function place(target, box, unit) {
  ["left", "top", "width", "height"].forEach((side, index) => (target.style[side] = box[index] + unit));
}

function showBox(name, colour, [x, y, w, h, confidence, lost]) {
  const box = element("boxes").appendChild(document.createElement("div"));
  box.className = `box ${lost ? "lost" : ""} ${name === state.selected ? "selected" : ""}`;
  box.dataset.name = name;
  box.style.setProperty("--colour", colour);
  const inPercent = (value, index) => (100 * value) / (index % 2 ? picture.height : picture.width);
  place(box, [x, y, w, h].map(inPercent), "%");
  const tag = box.appendChild(document.createElement("span"));
  tag.textContent = [name, lost ? "lost" : confidence?.toFixed(2)].filter(Boolean).join(" · ");
  for (const edges of HANDLES) {
    const handle = box.appendChild(document.createElement("i"));
    handle.dataset.edges = edges;
    handle.style.cursor = `${edges}-resize`;
  }
}

addEventListener("update", () => {
  const { tracks, dragged, shown } = state;
  pan(0, 0);
  view.classList.toggle("drawing", Boolean(state.drawing));
  element("boxes").replaceChildren();
  for (const object of tracks.objects) {
    const estimate = object.name !== dragged?.name && estimateAt(object, shown);
    if (estimate) showBox(object.name, colourOf(object), estimate);
  }
  if (dragged) showBox(dragged.name, "white", dragged.box);
  separateTags();
});

// Move each tag down until it is within the view and clear of the earlier ones.
function separateTags() {
  const [tags, ceiling] = [[...stage.querySelectorAll("span")], view.getBoundingClientRect().top];
  const places = tags.map((tag) => tag.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right && Math.abs(a.y - b.y) < a.height - 1;
  places.forEach((place, index) => {
    const { y, height } = place;
    if (y < ceiling && y > ceiling - 2 * height) place.y = ceiling;
    while (places.slice(0, index).some((earlier) => meet(place, earlier))) place.y += height;
    tags[index].style.translate = `0 ${place.y - y}px`;
  });
}

// Give the pointer's place in the frame's own pixels, which need not be square.
function pixelAt({ clientX, clientY }) {
  const { left, top, width, height } = stage.getBoundingClientRect();
  const [across, down] = [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  return [Math.round(across * picture.width), Math.round(down * picture.height)];
}

function moveEdges([x, y, w, h], edges, right, down) {
  const across = [x + right * edges.includes("w"), x + w + right * edges.includes("e")];
  const along = [y + down * edges.includes("n"), y + h + down * edges.includes("s")];
  const size = ([from, to]) => Math.max(Math.abs(to - from), 1);
  return [Math.min(...across), Math.min(...along), size(across), size(along)];
}

// Drawing a box is dragging the south-east corner of an empty one, and moving it is dragging all its edges.
function dragBox(start) {
  const { shown, drawing, tracks } = state;
  const [x, y] = pixelAt(start);
  const held = tracks.objects.find((object) => object.name === start.target.closest(".box")?.dataset.name);
  const name = held?.name ?? (drawing === "redraw" ? state.selected : ""); // a new object is named as it is sent
  const [box, edges] = held ? [estimateAt(held, shown), start.target.dataset.edges] : [[x, y, 0, 0], "se"];
  let dragged = null;
  view.onpointermove = (event) => {
    if (!dragged && Math.hypot(event.x - start.x, event.y - start.y) <= SLIP) return;
    const [newX, newY] = pixelAt(event);
    dragged = { name, box: moveEdges(box, edges ?? "nsew", newX - x, newY - y) };
    update({ dragged });
  };
  view.onpointerup = async () => {
    if (!dragged) return; // it was a click
    update({ selected: name, drawing: null });
    await edit(name, (object) => (object.keys[shown] = dragged.box));
    if (state.dragged === dragged) update({ dragged: null });
  };
  update({ playing: false, selected: held?.name ?? state.selected });
}

export function cancel() {
  view.onpointermove = view.onpointerup = null;
  update({ drawing: null, dragged: null });
}

view.onpointercancel = cancel;
view.onlostpointercapture = () => (view.onpointermove = view.onpointerup = null);
view.oncontextmenu = (event) => event.preventDefault();
view.onpointerdown = (event) => {
  view.setPointerCapture(event.pointerId);
  if (event.button === 0) dragBox(event);
  else view.onpointermove = (move) => pan(move.movementX, move.movementY);
};
view.onwheel = (event) => {
  event.preventDefault();
  const { left, top, width, height } = view.getBoundingClientRect();
  zoom(1.002 ** -event.deltaY, event.x - left - width / 2, event.y - top - height / 2);
};
