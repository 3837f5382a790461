const gallery = document.querySelector("main");
const cards = [...gallery.children];
const [search, group, order] = ["search", "group", "order"].map((id) => document.getElementById(id));
const plain = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
const texts = new Map(cards.map((card) => {
  const parts = [...card.querySelectorAll(".id, dd, li")];
  return [card, parts.map((part) => plain(part.textContent)).join("\n")];
}));

function arrange() {
  for (const card of cards) {
    const inGroup = !group.value || card.dataset.group === group.value;
    card.hidden = !(inGroup && texts.get(card).includes(plain(search.value)));
  }
  gallery.append(...[...cards].sort((a, b) => order.value * (a.dataset.score - b.dataset.score)));
  const shown = cards.filter((card) => !card.hidden).length;
  document.querySelector("[role=status]").textContent = `${shown} of ${cards.length} photos`;
}

function drawRegion([left, top, right, bottom, weight]) {
  const box = document.createElement("div");
  box.className = "region";
  box.textContent = `${Math.round(weight)}%`;
  box.style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
  return box;
}

function showAttention(event) {
  if (!event.target.dataset.attention) return;
  const card = event.target.closest("article");
  const word = JSON.parse(event.target.dataset.attention);
  card.querySelector(".current")?.classList.remove("current");
  event.target.classList.add("current");
  card.querySelectorAll(".region").forEach((box) => box.remove());
  card.querySelector(".frame")?.append(...word.regions.map(drawRegion));

  const draft = [...card.querySelectorAll(".draft .word")];
  const weights = word.draft.slice(0, draft.length);
  const most = Math.max(...weights, 0.1);
  draft.forEach((own, at) => own.style.setProperty("--weight", `${(100 * (weights[at] ?? 0)) / most}%`));
  const read = weights.map((weight, at) => [weight, draft[at].textContent]).sort((a, b) => b[0] - a[0]);
  card.querySelector(".attention").textContent = [
    word.module && `Module: ${word.module}`,
    word.triplet && `Triplet: ${word.triplet}`,
    read.length && `Draft words: ${read.slice(0, 3).map(([w, text]) => `${text} ${Math.round(w)}%`).join(", ")}`,
  ].filter(Boolean).join("\n");
}

for (const control of [search, group, order]) control.addEventListener("input", arrange);
for (const kind of ["mouseover", "focusin"]) gallery.addEventListener(kind, showAttention);
arrange();

// Regions are placed in the frame, so it must have the photo's shape at any size.
window.addEventListener("load", () => {
  for (const photo of cards.flatMap((card) => [...card.querySelectorAll(".frame img")])) {
    photo.parentElement.style.setProperty("--aspect", photo.naturalWidth / photo.naturalHeight);
  }
});
