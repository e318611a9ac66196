// Runs model.onnx, as `pixelfit export` wrote it, with onnxruntime-web.

import { InferenceSession, Tensor } from "./node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

const [input, output, canvas] = ["input", "output", "canvas"].map((tag) => document.querySelector(tag));

/** The upright (H, W, 3) pixels of a file, over white. The model resizes them itself. */
async function pixels(file) {
  const photo = await createImageBitmap(file);
  const { width, height } = photo;
  const context = Object.assign(canvas, { width, height }).getContext("2d", { willReadFrequently: true });
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.drawImage(photo, 0, 0);
  const rgba = context.getImageData(0, 0, width, height).data;
  const rgb = new Uint8Array(width * height * 3).map((_, at) => rgba[at + Math.floor(at / 3)]);
  return new Tensor("uint8", rgb, [height, width, 3]);
}

/** The class names. onnxruntime-web does not read a file's metadata, which lies at its end. */
function classesOf(model) {
  const text = new TextDecoder("latin1").decode(model);
  // biome-ignore lint/suspicious/noControlCharactersInRegex: the key, then the tag and length of its value
  return JSON.parse([...text.matchAll(/\x07classes\x12[^\0-\x7f]*[\0-\x7f](\[[ -~]*\])/g)].at(-1)[1]);
}

function describe({ probabilities, label, unfamiliar }, classes) {
  // `label` is the answer's index or, for a model of several labels, a 0 or 1 for each class.
  const given = label.dims.length
    ? [...classes.keys()].filter((c) => label.data[c])
    : [Number(label.data[0])];
  const names = given.map((c) => `${classes[c]} (${(100 * probabilities.data[c]).toFixed(1)}%)`);
  return (names.join(", ") || "No label") + (unfamiliar.data[0] ? ", but the photo is unfamiliar" : "");
}

async function start() {
  const response = await fetch("model.onnx");
  if (!response.ok) throw new Error("Put model.onnx beside this page.");
  const model = new Uint8Array(await response.arrayBuffer());
  const [classes, session] = [classesOf(model), await InferenceSession.create(model)];
  const answer = async (file) => describe(await session.run({ image: await pixels(file) }), classes);
  input.addEventListener("change", () => input.files[0] && show(answer(input.files[0])));
  input.disabled = false;
  return "Choose a photo.";
}

async function show(text) {
  output.textContent = await text.catch((error) => error.message);
}

show(start());
