const gallery = document.querySelector("main");
const controls = document.getElementById("controls");
const cards = [...gallery.children];
const [search, group, order] = ["search", "group", "order"].map((id) => document.getElementById(id));

// In scripts that put no spaces between words, a match may begin and end at any character.
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{S}]/gu;

const WORDS = /[\p{L}\p{M}\p{N}\p{S}]+/gu;
const STARRED_WORDS = /[\p{L}\p{M}\p{N}\p{S}*]+/gu;
const split = (text, words) => text.normalize("NFKC").toLowerCase().replace(UNSPACED, " $& ").match(words) ?? [];

// Each text is a line of its words, with a space on both sides of each.
const texts = new Map(cards.map((card) => {
  const parts = [...card.querySelectorAll(".id, dd, li")];
  return [card, parts.map((part) => ` ${split(part.textContent, WORDS).join(" ")} `).join("\n")];
}));

// A number may have any leading zeros, with which COCO pads its ids. In test_001* they count.
function patternOf(query) {
  const words = split(query.replace(/\*+/g, "*"), STARRED_WORDS);
  if (words.at(-1) === "*") words.pop();
  const patterns = words.map((word) => {
    if (/^\d+$/.test(word)) return word.replace(/^0*(?=\d)/, "0*");
    const padding = words.length === 1 && /^[1-9]/.test(word) ? "0*" : "";
    return padding + word.replace(/[$+^|]/g, "\\$&").replaceAll("*", "\\S*");
  });
  return new RegExp(words.length ? ` ${patterns.join(" ")} ` : "");
}

function arrange() {
  const sought = patternOf(search.value);
  for (const card of cards) {
    const inGroup = !group.value || card.dataset.group === group.value;
    card.hidden = !(inGroup && sought.test(texts.get(card)));
  }
  const sorted = [...cards].sort((a, b) => order.value * (a.dataset.score - b.dataset.score));
  // Moving a card takes the focus from its word.
  if (sorted.some((card, place) => card !== gallery.children[place])) gallery.append(...sorted);
  const shown = cards.filter((card) => !card.hidden).length;
  document.querySelector("[role=status]").textContent = `${shown} of ${cards.length} photos`;
  document.getElementById("empty").hidden = shown > 0;
}

function arrangeFromTop() {
  arrange();
  const hidden = controls.getBoundingClientRect().bottom - gallery.parentElement.getBoundingClientRect().top;
  if (hidden > 0) scrollBy(0, -hidden);
}

const wordsOf = (part) => [...part.querySelectorAll("[data-attention]")];

function drawRegion([left, top, right, bottom]) {
  const box = document.createElement("div");
  box.className = "region";
  box.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  return box;
}

function clearAttention(card) {
  card.querySelector(".current")?.classList.remove("current");
  card.querySelectorAll(".region").forEach((box) => box.remove());
  wordsOf(card).forEach((word) => word.style.removeProperty("--weight"));
  card.querySelector(".attention").textContent = "";
}

function showAttention(element, card) {
  if (element.matches(".current")) return;
  const word = JSON.parse(element.dataset.attention);
  clearAttention(card);
  element.classList.add("current");
  card.querySelector(".frame")?.append(...word.regions.map(drawRegion));

  const draft = [...card.querySelectorAll(".draft .word")];
  const weights = word.draft.slice(0, draft.length);
  const most = Math.max(...weights, 0.1);
  weights.forEach((weight, at) => draft[at].style.setProperty("--weight", `${(100 * weight) / most}%`));
  const read = weights.map((weight, at) => [weight, draft[at].textContent]).sort((a, b) => b[0] - a[0]);
  const shares = word.regions.map((region, at) => `${Math.round(region[4])}%${at ? "" : " (solid)"}`);
  card.querySelector(".attention").textContent = [
    shares.length && `Regions: ${shares.join(", ")}`,
    word.module && `Module: ${word.module}`,
    word.triplet && `Triplet: ${word.triplet}`,
    read.length && `Draft words: ${read.slice(0, 3).map(([w, text]) => `${text} ${Math.round(w)}%`).join(", ")}`,
  ].filter(Boolean).join("\n");
}

// Scrolls as little as shows the photo, the word and its explanation together.
function reveal(word, card) {
  const covered = getComputedStyle(controls).position === "sticky" ? controls.offsetHeight : 0;
  card.style.setProperty("--covered", `${covered}px`);
  card.classList.add("pinned");
  const explanation = card.querySelector(".attention");
  const overhang = (part) => part.getBoundingClientRect().bottom + explanation.offsetHeight + 8 - innerHeight;
  const toCaptionsEnd = Math.max(0, overhang(explanation.previousElementSibling));
  const toPhoto = card.getBoundingClientRect().top - covered;
  scrollBy(0, Math.max(Math.min(toCaptionsEnd, toPhoto), overhang(word)));
}

// Each photo is one stop for Tab, at the word last chosen.
function makeTabStop(word, card) {
  for (const each of wordsOf(card)) each.tabIndex = each === word ? 0 : -1;
}

function moveByKey(word, card, event) {
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const captions = [...card.querySelectorAll("dd")].map(wordsOf).filter((words) => words.length);
  const row = captions.findIndex((words) => words.includes(word));
  const all = captions.flat();
  const across = (words) => words?.[captions[row].indexOf(word)] ?? words?.at(-1);
  const moves = {
    ArrowLeft: all[all.indexOf(word) - 1],
    ArrowRight: all[all.indexOf(word) + 1],
    ArrowUp: across(captions[row - 1]),
    ArrowDown: across(captions[row + 1]),
    Home: captions[row][0],
    End: captions[row].at(-1),
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  moves[event.key]?.focus({ preventScroll: true });
}

function onWord(kind, handle) {
  gallery.addEventListener(kind, (event) => {
    if (event.target.dataset.attention) handle(event.target, event.target.closest("article"), event);
  });
}

for (const card of cards) {
  makeTabStop(wordsOf(card)[0], card);
  card.querySelector(".attention").setAttribute("aria-live", "polite");
}
// Not mouseover, which also fires when the keys scroll a word under a resting pointer.
for (const kind of ["mousemove", "focusin", "click"]) onWord(kind, showAttention);
onWord("focusin", (word, card) => {
  makeTabStop(word, card);
  if (word.matches(":focus-visible")) reveal(word, card); // A click must end before its word moves.
});
onWord("click", reveal);
onWord("mouseout", (word, card) => {
  if (!word.matches(".current")) return;
  if (card.contains(document.activeElement)) showAttention(document.activeElement, card);
  else clearAttention(card);
});
onWord("focusout", (_, card) => {
  card.classList.remove("pinned");
  clearAttention(card);
});
addEventListener("keydown", (event) => event.key === "Escape" && cards.forEach(clearAttention));
onWord("keydown", moveByKey);

for (const control of [search, group, order]) control.addEventListener("input", arrangeFromTop);
document.querySelector("#empty button").addEventListener("click", () => {
  search.value = group.value = "";
  arrangeFromTop();
});
// After Back or a reload, the browser refills the controls without an input event.
window.addEventListener("pageshow", arrange);
arrange();

// Regions are placed in the frame, so it must have the photo's shape at any size.
window.addEventListener("load", () => {
  for (const photo of cards.flatMap((card) => [...card.querySelectorAll(".frame img")])) {
    photo.parentElement.style.setProperty("--aspect", photo.naturalWidth / photo.naturalHeight);
  }
});
