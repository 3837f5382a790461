const find = (selector) => document.querySelector(selector);
const [photo, overlay, chooser] = ["img", "svg", "input"].map(find);
const PATIENCE_SECONDS = 120;
const MOST_OUTLINES = 8;
const wordOf = new WeakMap();
let latest;

function say(text, failed = false) {
  find("#status").textContent = text;
  find("#status").classList.toggle("failed", failed);
}

async function send([file, ...others]) {
  latest?.abort(); // An earlier photo's answer may come later.
  const own = (latest = new AbortController());
  const timer = setTimeout(() => own.abort(), 1000 * PATIENCE_SECONDS);
  find("main").hidden = true;
  say(`Captioning ${file.name}…`);
  const answer = await ask(file, own.signal);
  clearTimeout(timer);
  if (own !== latest) return;
  const note = others.length ? ` (the first of ${others.length + 1} files; this page takes one at a time)` : "";
  if (answer.detail) return say(`${file.name}${note}: ${answer.detail}`, true);
  show(answer);
  say(file.name + note);
}

// Returns the service's answer, or an object whose `detail` says why there is none.
async function ask(file, signal) {
  let response;
  try {
    response = await fetch("caption?explain=true&preview=true", { method: "POST", body: file, signal });
    const answer = await response.json();
    if (answer.preview || answer.detail) return answer;
  } catch {
    if (signal.aborted) return { detail: `The service did not answer within ${PATIENCE_SECONDS} seconds. Try again.` };
    if (!response) return { detail: "The service gave no answer. Check that it is running." };
  }
  return { detail: `The server answered with status ${response.status}, and no caption. See its log, or its proxy's.` };
}

function receive({ files, items }) {
  if ([...items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
    return say("That is a folder. Drop one photo, or give the folder to `cvlnm caption`.", true);
  }
  if (!files.length) return say("That is no file. Save the photo, and drop its file here.", true);
  send(files);
}

// An answer leaves out what is empty.
function show({ preview, width, height, caption = "", draft = "", words = [], draft_words = [] }) {
  photo.src = preview;
  find("#frame").style.setProperty("--aspect", width / height);
  overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);

  // A model of one pass gives the same words, with the same attention, twice.
  const revised = JSON.stringify(words) !== JSON.stringify(draft_words);
  find("#first").textContent = revised ? "Draft" : "Caption";
  for (const part of document.querySelectorAll(".revised")) part.hidden = !revised;
  find("#draft").replaceChildren(...parts(draft, draft_words));
  find("#revision").replaceChildren(...parts(caption, words));

  const modules = [...new Set(draft_words.map((word) => word.module))].filter(Boolean);
  const keys = modules.sort().flatMap((module) => [" ", coloured("span", module, module)]);
  find("#legend").replaceChildren(keys.length ? "Modules:" : "", ...keys);
  explain(null);
  find("main").hidden = false;
  find("main").scrollIntoView({ block: "nearest" }); // On a phone, its end is below the screen.
}

// A button for each word, amid the caption's own spaces and punctuation.
function* parts(caption, words) {
  let done = 0;
  for (const word of words) {
    const start = caption.indexOf(word.text, done);
    yield caption.slice(done, start);
    yield button(word);
    done = start + word.text.length;
  }
  yield caption.slice(done);
}

function coloured(tag, text, module) {
  const element = document.createElement(tag);
  element.textContent = text;
  if (module) element.dataset.module = module;
  return element;
}

function button(word) {
  const element = coloured("button", word.text, word.module);
  wordOf.set(element, word);
  for (const event of ["mousemove", "focus"]) element.addEventListener(event, () => explain(element));
  element.addEventListener("mouseleave", () => element.ariaCurrent && explain(document.activeElement));
  element.addEventListener("blur", () => explain(null));
  return element;
}

function outline([x, y, right, bottom, weight], most) {
  const box = document.createElementNS(overlay.namespaceURI, "rect");
  const values = { x, y, width: right - x, height: bottom - y, "stroke-width": (4 * weight) / most };
  for (const [name, value] of Object.entries(values)) box.setAttribute(name, value);
  return box;
}

// Shows the attention of a word's button. Anything else clears it.
function explain(element) {
  if (element?.ariaCurrent) return;
  find("[aria-current]")?.removeAttribute("aria-current");
  overlay.replaceChildren();
  find("#explanation").textContent = "Point at a word, tap it or reach it with Tab to see its attention. Escape clears it.";
  const word = wordOf.get(element);
  if (!word) return;
  element.ariaCurrent = "true";
  const regions = word.attention.toSorted((a, b) => b[4] - a[4]);
  const most = regions[0]?.[4];
  const shown = regions.filter((region) => region[4] >= most / 4).slice(0, MOST_OUTLINES);
  overlay.append(...shown.map((region) => outline(region, most)).reverse());
  const percent = (share) => `${Number((100 * share).toPrecision(2))}%`;
  const together = shown.reduce((sum, region) => sum + region[4], 0);
  find("#explanation").textContent = [
    `“${word.text}”.`,
    word.module && `Module: ${word.module}.`,
    shown.length === 1 && `The outlined region has ${percent(most)} of the attention.`,
    shown.length > 1 && `The ${shown.length} outlined regions have ${percent(together)} of the attention, and the red one has ${percent(most)}.`,
    word.triplet && `Triplet: ${word.triplet.join(", ")}.`,
  ].filter(Boolean).join(" ");
}

chooser.addEventListener("change", () => {
  send(chooser.files);
  chooser.value = ""; // So that the same file can be chosen again.
});
addEventListener("click", (event) => explain(event.target));
addEventListener("keydown", (event) => event.key === "Escape" && explain(null));
addEventListener("paste", (event) => receive(event.clipboardData));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  receive(event.dataTransfer);
});
