// Shows the wanted frame, and fetches those that will probably be wanted next.

import { ask, clamp, clip, complain, element, refresh, state, update } from "./state.js";

const AHEAD = 3; // pictures that are fetched before they are wanted
const pictures = new Map(); // promises of bitmaps, by frame
let direction = 1;
let showing = null; // the running call of showWanted

function picture(frame) {
  const address = `frames/${frame}${direction < 0 ? "?back" : ""}`;
  const load = async () => createImageBitmap(await (await ask(address)).blob());
  if (!pictures.has(frame)) pictures.set(frame, load());
  return pictures.get(frame);
}

// One frame is fetched at a time, so scrubbing passes over those that the server has no time for.
async function showWanted() {
  const [frame, canvas] = [state.wanted, element("picture")];
  const hasBoxes = frame >= state.tracks.frames[0] && frame <= state.tracks.frames[1];
  const [bitmap] = await Promise.all([picture(frame).catch(complain), hasBoxes || refresh()]);
  if (bitmap) Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
  canvas.getContext("bitmaprenderer").transferFromImageBitmap(bitmap ? await createImageBitmap(bitmap) : null);
  update({ shown: frame, playing: Boolean(bitmap) && state.playing });
  for (const [other, promise] of pictures) {
    if (bitmap && Math.abs(other - frame) <= AHEAD) continue;
    promise.then((old) => old.close(), () => {});
    pictures.delete(other);
  }
  if (state.wanted !== frame) return showWanted();
  showing = null;
  for (let count = 1; count <= AHEAD && state.wanted === frame; count++) {
    const next = frame + count * direction;
    if (next in clip.times) picture(next).catch(() => {}); // a failure is shown when its frame is wanted
  }
}

export function goTo(frame) {
  frame = clamp(Math.round(frame) || 0, 0, clip.times.length - 1);
  direction = frame === state.wanted - 1 ? -1 : 1;
  state.wanted = frame;
  return (showing ??= showWanted());
}

// Play every frame, at the clip's own pace or as near to it as the machine allows.
export async function play() {
  const playing = !state.playing && Symbol("this playing, and no later one");
  update({ playing });
  if (playing && state.wanted === clip.times.length - 1) await goTo(0);
  let due = performance.now();
  while (playing && state.playing === playing) {
    const seconds = clip.times[state.wanted + 1] - clip.times[state.wanted];
    if (Number.isNaN(seconds)) return update({ playing: false });
    due = Math.max(due + 1000 * seconds, performance.now());
    await new Promise((wake) => setTimeout(wake, due - performance.now()));
    if (state.playing === playing) await goTo(state.wanted + 1);
  }
}
