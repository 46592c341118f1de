// Keeps what is typed or ticked in the console across other forms' swaps, and across going Back.
// Fields are matched by id. A draft keeps the edition (version) of the text that it began from.

const isTick = (field) => field.type === "checkbox" || field.type === "radio";
const isEdited = (field) =>
  isTick(field) ? field.checked && !field.defaultChecked : field.value !== field.defaultValue || "unsaved" in field.dataset;
const editionOf = (field) => field.form?.elements.edition;

function takeDrafts(within) {
  return [...within.querySelectorAll(":is(input, textarea)[id]:not([type=search])")].filter(isEdited).map((field) => ({
    id: field.id,
    value: field.value,
    selection: [field.selectionStart, field.selectionEnd],
    edition: editionOf(field)?.value,
  }));
}

function putBack(drafts) {
  for (const { id, value, selection, edition } of drafts) {
    const field = document.getElementById(id);
    if (!field) continue;
    if (isTick(field)) {
      field.checked = true;
      continue;
    }
    field.value = value;
    field.setSelectionRange(...selection);
    field.closest("details")?.toggleAttribute("open", true);
    if (edition !== undefined) editionOf(field).value = edition;
  }
}

let carried = [];

document.addEventListener("htmx:beforeRequest", ({ target, detail }) => {
  detail.requestConfig.sent = target.matches("form") ? takeDrafts(target) : [];
});

// A form that was accepted keeps only what was typed after it was sent. It takes the response's edition.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const { sent = [] } = detail.requestConfig;
  const answer = new DOMParser().parseFromString(detail.serverResponse, "text/html");
  const accepted = !answer.querySelector("#notices .problem");
  carried = (detail.target.id === "main" ? takeDrafts(detail.target) : []).flatMap((draft) => {
    const own = sent.find(({ id }) => id === draft.id);
    if (!own) return draft;
    return accepted && own.value === draft.value ? [] : { ...draft, edition: undefined };
  });
});

document.addEventListener("htmx:afterSwap", () => putBack(carried.splice(0)));

addEventListener("pagehide", () => {
  const drafts = takeDrafts(document.getElementById("main"));
  if (drafts.length) sessionStorage[location.href] = JSON.stringify(drafts);
});

if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") {
  putBack(JSON.parse(sessionStorage[location.href] ?? "[]"));
}
sessionStorage.removeItem(location.href);
