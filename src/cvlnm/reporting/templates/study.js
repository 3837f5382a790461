const form = document.querySelector("form");
const pairs = [...form.querySelectorAll("section")];
const fields = new Map([...form.querySelectorAll("[name]")].map(({ name }) => [name, form.elements[name]]));
const memory = `cvlnm-study-${form.dataset.study}`;
// The fields that were changed here, and that the browser has not stored yet.
const unstored = new Set();
let lastSaved;

const questionsOf = (part) => [...part.querySelectorAll("fieldset")];
const answerTo = (question) => question.querySelector(":checked")?.value;

// Setting the value of a group of radio buttons cannot leave it without a choice.
function fill(field, value) {
  if (field instanceof RadioNodeList) for (const input of field) input.checked = input.value === value;
  else field.value = value;
}

function showProgress() {
  const done = pairs.filter((pair) => questionsOf(pair).every(answerTo)).length;
  document.getElementById("progress").textContent = `${done} of ${pairs.length} pairs answered`;
  form.elements.next.disabled = done === pairs.length;
}

function goToUnanswered() {
  const question = questionsOf(form).find((each) => !answerTo(each));
  question.closest("section").scrollIntoView();
  question.scrollIntoView({ block: "nearest" });
  question.querySelector("input").focus({ preventScroll: true });
}

// Format 1 kept the whole form in one entry.
function storedInFormat1() {
  try {
    return new Map(JSON.parse(localStorage.getItem(memory)));
  } catch {
    return new Map();
  }
}

// Each field has its own entry, so that a tab never writes over an answer that it did not change.
function synchronise() {
  const entry = (name) => `${memory}/${name}`;
  const earlier = storedInFormat1();
  let isKept = true;
  try {
    for (const [name, field] of fields) {
      if (unstored.has(name)) continue;
      const stored = localStorage.getItem(entry(name)) ?? earlier.get(name);
      if (stored !== undefined) fill(field, stored);
      else if (field.value) unstored.add(name); // The storage has been cleared.
    }
    localStorage.setItem(entry("format"), 2); // This fails before any answer is at risk.
    for (const name of unstored) {
      localStorage.setItem(entry(name), fields.get(name).value);
      unstored.delete(name);
    }
  } catch {
    isKept = false;
  }
  document.getElementById("warning").hidden = isKept;
  document.getElementById("remembering").hidden = !isKept;
  showProgress();
}

function content() {
  const rater = form.elements.rater.value.trim();
  const answers = pairs.map((pair) =>
    Object.fromEntries(questionsOf(pair).map((each) => [each.dataset.criterion, answerTo(each)])),
  );
  return { format: Number(form.dataset.format), study: form.dataset.study, rater, answers };
}

function save(event) {
  event.preventDefault();
  const isComplete = questionsOf(form).every(answerTo);
  if (!isComplete && !confirm("Some questions have no answer yet. Save anyway?")) return;
  const saved = content();
  lastSaved = JSON.stringify(saved);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([lastSaved], { type: "application/json" }));
  link.download = `answers-${saved.study}-${saved.rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  link.click();
}

// The fields' names and values in a saved file. Like the tally, it ignores the case of a choice.
function fieldsIn({ format, study, rater, answers }) {
  if (study !== form.dataset.study || format > Number(form.dataset.format)) throw new Error("Another study");
  const chosen = pairs.flatMap((pair, place) =>
    [...pair.querySelectorAll("input")].filter((input) => {
      const choice = answers[place][input.closest("fieldset").dataset.criterion];
      return choice?.trim().toLowerCase() === input.value.toLowerCase();
    }),
  );
  return new Map([["rater", rater.trim()], ...chosen.map(({ name, value }) => [name, value])]);
}

// Every field is replaced, so that two raters' answers never mix. It asks before anything is lost.
function replaceAll(values, question) {
  const isLost = ([name, field]) => field.value && field.value !== values.get(name);
  if ([...fields].some(isLost) && !confirm(question)) return;
  for (const [name, field] of fields) {
    fill(field, values.get(name) ?? "");
    unstored.add(name);
  }
  synchronise();
}

function describe(values) {
  const count = [...values].filter(([name, value]) => name !== "rater" && value).length;
  const rater = values.get("rater").trim();
  return `${count} ${count === 1 ? "answer" : "answers"}${rater && ` by ${rater}`}`;
}

const describeEntered = () => describe(new FormData(form));

async function continueFrom(file) {
  let saved;
  try {
    saved = fieldsIn(JSON.parse(await file.text()));
  } catch {
    return alert(`${file.name} does not hold answers to this study. Choose the file that this page saved.`);
  }
  replaceAll(saved, `Replace the ${describeEntered()} in this browser with the file's ${describe(saved)}?`);
}

form.addEventListener("submit", save);
form.elements.next.addEventListener("click", goToUnanswered);
form.elements.restart.addEventListener("click", () => {
  replaceAll(new Map(), `Remove the ${describeEntered()} from this browser? Save first to keep them.`);
});
form.elements.saved.addEventListener("change", async ({ target }) => {
  if (target.files.length) await continueFrom(target.files[0]);
  target.value = "";
});
form.addEventListener("input", ({ target }) => {
  if (fields.has(target.name)) unstored.add(target.name);
  synchronise();
});
// A page that Back brings out of the browser's cache has missed the other tabs' changes.
for (const kind of ["storage", "pageshow"]) window.addEventListener(kind, synchronise);
window.addEventListener("beforeunload", (event) => {
  if (unstored.size && JSON.stringify(content()) !== lastSaved) event.preventDefault();
});
synchronise();
