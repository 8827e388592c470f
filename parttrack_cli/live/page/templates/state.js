// What the page knows, and how it talks to the server. Addresses are relative, so each carries the token.

export const element = (id) => document.getElementById(id);
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const clip = JSON.parse(element("clip").textContent);
export const state = {
  tracks: { objects: [], frames: [] }, // the server's last answer, with the boxes of the frames around `wanted`
  wanted: 0, // the frame that the user asked for
  shown: 0, // the frame whose picture is up, to which boxes and edits belong
  selected: null, // an object's name
  drawing: null, // "add" or "redraw" while the next drag draws a box wherever it begins
  dragged: null, // the name and the box under the pointer, until the server has them
  playing: false,
  message: "",
};
export const selected = () => state.tracks.objects.find((object) => object.name === state.selected);

// Change the state, and have all parts of the page drawn again.
export function update(changes) {
  Object.assign(state, changes);
  dispatchEvent(new Event("update"));
}

export const complain = (error) => update({ message: error.message });

// Get an address, or post `body` to it. A failure is thrown as one line for the user.
export async function ask(address, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, body && post).catch(() => null);
  if (!response) throw Error("parttrack has stopped. The keys are saved; run it again to go on.");
  if (!response.ok) throw Error(await response.text());
  return response;
}

// Tasks run in turn, so that no edit begins from old keys and no answer overtakes a newer one.
let queue = Promise.resolve();
const inTurn = (task) => (queue = queue.then(task).catch(complain));
const load = async () => update({ tracks: await (await ask(`tracks/${state.wanted}`)).json() });
export const refresh = () => inTurn(load);

// Post an edit with the version of the keys that this tab saw, since another tab may have changed them.
export function send(address, makeBody = () => ({})) {
  return inTurn(async () => {
    await ask(address, { version: state.tracks.version, ...makeBody() }).catch(complain);
    await load();
  });
}

// Let `change` alter a copy of one object, or without a name, a new one. An object without a box is deleted.
export function edit(name, change) {
  return send("keys", () => {
    const objects = state.tracks.objects.map(({ name, label, keys }) => ({ name, label, keys: { ...keys } }));
    name ||= state.selected = String(Math.floor(Math.max(0, ...objects.map(({ name }) => Number(name) || 0))) + 1);
    if (!objects.some((object) => object.name === name)) objects.push({ name, label: clip.label, keys: {} });
    change(objects.find((object) => object.name === name));
    return { objects: objects.filter((object) => Object.values(object.keys).some(Boolean)) };
  });
}

// Give an object's x, y, w, h, confidence and whether it is lost, or nothing where it has no box.
export const estimateAt = (object, frame) => object?.boxes[frame] ?? object?.keys[frame];
export const colourOf = (object) => clip.colours[(object.number - 1) % clip.colours.length];
