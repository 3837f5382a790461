const find = (selector) => document.querySelector(selector);
const [photo, overlay, chooser] = ["img", "svg", "input"].map(find);
let latest = 0;

function say(text, failed = false) {
  find("#status").textContent = text;
  find("#status").classList.toggle("failed", failed);
}

async function send(file) {
  const own = ++latest; // An earlier photo's answer may come later.
  find("main").hidden = true;
  if (!file) return say("That is no file. Save the photo, and drop its file here.", true);
  say(`Captioning ${file.name}…`);
  try {
    const response = await fetch("caption?explain=true", { method: "POST", body: file });
    const answer = await response.json();
    if (own !== latest) return;
    if (!response.ok) return say(`${file.name}: ${answer.detail}`, true);
    show(file, answer);
    say(file.name);
  } catch {
    if (own === latest) say("The service gave no answer. Check that it is running.", true);
  }
}

function show(file, answer) {
  URL.revokeObjectURL(photo.src);
  photo.src = URL.createObjectURL(file);
  find("#frame").style.setProperty("--aspect", answer.width / answer.height);
  overlay.setAttribute("viewBox", `0 0 ${answer.width} ${answer.height}`);
  overlay.replaceChildren();

  // A model of one pass gives the same words, with the same attention, twice.
  const revised = JSON.stringify(answer.words) !== JSON.stringify(answer.draft_words);
  find("#first").textContent = revised ? "Draft" : "Caption";
  for (const part of document.querySelectorAll(".revised")) part.hidden = !revised;
  find("#draft").replaceChildren(...parts(answer.draft, answer.draft_words));
  find("#revision").replaceChildren(...parts(answer.caption, answer.words));

  const modules = [...new Set(answer.draft_words.map((word) => word.module))].filter(Boolean);
  const keys = modules.sort().flatMap((module) => [" ", coloured("span", module, module)]);
  find("#legend").replaceChildren(keys.length ? "Modules:" : "", ...keys);
  find("#explanation").textContent = "Point at a word, or reach it with Tab, to see its attention.";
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
  for (const event of ["pointerenter", "focus", "click"]) {
    element.addEventListener(event, () => explain(word, element));
  }
  return element;
}

function explain(word, element) {
  find("[aria-current]")?.removeAttribute("aria-current");
  element.setAttribute("aria-current", "true");
  const regions = word.attention.toSorted((a, b) => a[4] - b[4]);
  const most = regions.at(-1)?.[4];
  overlay.replaceChildren(
    ...regions.map(([x, y, right, bottom, weight]) => {
      const box = document.createElementNS(overlay.namespaceURI, "rect");
      const values = { x, y, width: right - x, height: bottom - y, "fill-opacity": (0.6 * weight) / most };
      for (const [name, value] of Object.entries(values)) box.setAttribute(name, value);
      return box;
    }),
  );
  overlay.lastChild?.classList.add("most");
  find("#explanation").textContent = [
    `“${word.text}”.`,
    word.module && `Module: ${word.module}.`,
    most && `The outlined region has ${Math.round(100 * most)}% of the attention.`,
    word.triplet && `Triplet: ${word.triplet.join(", ")}.`,
  ].filter(Boolean).join(" ");
}

chooser.addEventListener("change", () => {
  send(chooser.files[0]);
  chooser.value = ""; // So that the same file can be chosen again.
});
addEventListener("paste", (event) => send(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  send(event.dataTransfer.files[0]);
});
