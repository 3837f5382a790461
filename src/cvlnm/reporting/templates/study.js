const form = document.querySelector("form");
const pairs = [...form.querySelectorAll("section")];
const memory = `cvlnm-study-${form.dataset.study}`;

const questionsOf = (part) => [...part.querySelectorAll("fieldset")];
const answerTo = (question) => question.querySelector(":checked")?.value;

function showProgress() {
  const done = pairs.filter((pair) => questionsOf(pair).every(answerTo)).length;
  document.getElementById("progress").textContent = `${done} of ${pairs.length} pairs answered`;
  form.elements.next.disabled = done === pairs.length;
}

function goToUnanswered() {
  const question = questionsOf(form).find((each) => !answerTo(each));
  question.closest("section").scrollIntoView();
  question.querySelector("input").focus({ preventScroll: true });
}

function save(event) {
  event.preventDefault();
  const rater = form.elements.rater.value.trim();
  const answers = pairs.map((pair) =>
    Object.fromEntries(questionsOf(pair).map((each) => [each.dataset.criterion, answerTo(each)])),
  );
  const isComplete = questionsOf(form).every(answerTo);
  if (!isComplete && !confirm("Some questions have no answer yet. Save anyway?")) return;
  const content = { format: Number(form.dataset.format), study: form.dataset.study, rater, answers };
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([JSON.stringify(content)], { type: "application/json" }));
  link.download = `answers-${form.dataset.study}-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  link.click();
}

form.addEventListener("submit", save);
form.elements.next.addEventListener("click", goToUnanswered);
form.addEventListener("input", () => {
  showProgress();
  localStorage.setItem(memory, JSON.stringify([...new FormData(form)]));
});

// Last, so that the page still saves in a browser that forbids storage.
try {
  for (const [name, value] of JSON.parse(localStorage.getItem(memory)) ?? []) {
    form.elements[name].value = value;
  }
} finally {
  showProgress();
}
