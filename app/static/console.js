// The console's keyboard, selection and presets. htmx does the requests.
//
// What a key does must not depend on when the hub responds. So keys and clicks move the focus at once, responses
// never move it, and typing with no textarea to receive it pauses the shortcuts.

const all = (selector) => [...document.querySelectorAll(selector)];
const boxes = () => all('.entry-head > [name="server"]:enabled');
const TEXT_FIELDS = "textarea, select, input:not([type=checkbox])";
const MOST_NAMED = 12;
const awaited = new Map(); // by row: a promise of whether its decision was accepted
const offers = new WeakMap(); // by row: what "r" did before its decision, and does again after an undo
const undone = new WeakSet(); // rows whose latest decision is taken back, or about to be
const undoRows = new WeakMap(); // by Undo form: all the rows that Ctrl+Z sent it for
let boxCount = 0;
let lastDecided = []; // the rows that Ctrl+Z takes back
let decidedRow = null; // the row just acted on, where "a" may have changed its meaning
let listHeight = 0;

function refresh() {
  all("[data-needs-script]").forEach((element) => (element.hidden = false));
  all("[data-shortcuts]").forEach((box) => (box.checked = localStorage.shortcuts !== "off"));
  all("[data-fills]").forEach((presets) => presets.removeAttribute("name")); // only the box's text is published
  const bulk = document.getElementById("bulk");
  if (!bulk) return;
  const names = boxes().filter((box) => box.checked).map((box) => box.value.split(":")[0]);
  const more = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "";
  bulk.classList.toggle("armed", names.length > 0);
  bulk.querySelector("[data-selected]").textContent = `${names.length} selected`;
  bulk.querySelector("[data-select-all]").checked = names.length > 0 && names.length === boxes().length;
  Object.assign(bulk.querySelector("[data-selected-names]"), {
    textContent: names.slice(0, MOST_NAMED).join(", ") + more,
    hidden: !names.length,
  });
}

// Blocks clicks for a moment after content has moved under the pointer. See "settling" in site.css.
function settle() {
  const main = document.getElementById("main");
  main.classList.remove("settling");
  main.getAnimations(); // flushes the style, so that the animation restarts
  main.classList.add("settling");
}

function setPaused(paused) {
  document.getElementById("paused")?.toggleAttribute("hidden", !paused);
}

function openReasonBox(row, offer) {
  const place = row.querySelector(".entry-form");
  // After an undo, the box of the decision that it takes back may still await its response.
  if (!place.firstElementChild || (undone.has(row) && "sent" in place.lastElementChild.dataset)) {
    const id = place.firstElementChild ? `${row.id}-${++boxCount}` : row.id;
    place.append(document.getElementById("row-form").content.cloneNode(true));
    for (const name of ["id", "for", "data-fills"]) {
      for (const each of place.lastElementChild.querySelectorAll(`[${name}]`)) each.setAttribute(name, each.getAttribute(name).replace("ROW", id));
    }
    htmx.process(place);
    refresh();
  }
  const form = place.lastElementChild;
  const { server, verb, reason } = form.elements;
  server.value = offer.seen;
  verb.value = offer.verb;
  form.querySelector(".danger").textContent = offer.label;
  reason.focus();
}

function cancel(inside) {
  const row = inside.closest(".entry");
  row.focus();
  row.querySelector(".entry-form").replaceChildren();
}

// The rows that a form decides on.
function rowsOf(form) {
  if (undoRows.has(form)) return undoRows.get(form);
  const inside = form.id === "bulk" ? boxes().filter((box) => box.checked) : [form];
  return inside.map((each) => each.closest(".entry")).filter(Boolean);
}

// Runs `act` once these rows' decisions are accepted, and not at all if one is refused.
function afterAnswers(rows, act) {
  const answer = rows.map((row) => awaited.get(row)).find(Boolean);
  if (answer) answer.then((accepted) => accepted && afterAnswers(rows, act));
  else act();
}

function undo(rows) {
  const forms = rows.map((row) => row.querySelector("[data-undo]")?.form).filter(Boolean);
  const server = forms.map((form) => form.elements.server.value);
  if (!forms.length) return;
  undoRows.set(forms[0], rows);
  htmx.ajax("post", forms[0].action, { source: forms[0], swap: "none", values: { server } });
}

function answered(form, rows, accepted) {
  for (const row of rows) {
    awaited.delete(row);
    // Point an open reason box at the row's new revision, if its decision is still offered.
    const offer = row.querySelector('[data-key="r"]')?.dataset;
    for (const box of row.querySelectorAll(".entry-form form")) {
      if (box.elements.verb.value === offer?.verb) box.elements.server.value = offer.seen;
      if (!accepted) delete box.dataset.sent;
    }
  }
  const isTyping = document.activeElement.matches(TEXT_FIELDS);
  const isInside = form.contains(document.activeElement);
  if (!accepted) {
    // The text is still in its box, and the next keys may be meant to correct it.
    if (!isTyping && rows.some((row) => row.querySelector("textarea") || form.elements.reason?.value)) setPaused(true);
  } else if (form.id !== "bulk") {
    if (isInside) setPaused(true);
    if (form.matches(".entry-form *")) {
      form.remove();
      settle();
    }
  } else if (!(isInside && isTyping)) {
    form.querySelectorAll("textarea, select").forEach((field) => (field.value = ""));
    form.querySelector("details")?.removeAttribute("open");
  }
}

// A preset replaces another preset, but is added to the moderator's own words.
function fill(box, presets) {
  const own = [...presets.options].some((option) => option.value === box.value) ? "" : box.value;
  box.value = [own, presets.value].filter(Boolean).join("\n");
}

// Returns false for a key that is more likely part of some text.
function runShortcut(key, row) {
  const control = row?.querySelector(`[data-key="${CSS.escape(key)}"]`);
  const hasBox = row?.querySelector("textarea");
  if (key === "j" || key === "k") {
    const rows = all(".entry");
    const next = rows[row ? rows.indexOf(row) + (key === "j" ? 1 : -1) : 0];
    if (next) decidedRow = null;
    next?.focus();
    return true;
  }
  if (key === "a" && row && (row === decidedRow || awaited.has(row))) return true;
  if (key === "r" && undone.has(row) && awaited.has(row)) {
    if (offers.get(row)) openReasonBox(row, offers.get(row));
    return Boolean(offers.get(row));
  }
  if (!control || (hasBox && (key === "a" || (key === "r" && row.querySelector("[data-sent]"))))) return false;
  control.click();
  return true;
}

document.addEventListener("change", ({ target }) => {
  if (target.dataset.fills) fill(document.getElementById(target.dataset.fills), target);
  if ("selectAll" in target.dataset) boxes().forEach((box) => (box.checked = target.checked));
  if ("shortcuts" in target.dataset) localStorage.shortcuts = target.checked ? "on" : "off";
  refresh();
});

document.addEventListener("pointerdown", () => setPaused(false));

document.addEventListener("click", (event) => {
  const { target } = event;
  const opener = target.closest('[data-key="r"]');
  const closed = target.closest("details:not([open])");
  if (opener && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    openReasonBox(opener.closest(".entry"), opener.dataset);
  } else if (closed?.querySelector('[name="reason"]')) {
    event.preventDefault();
    closed.open = true;
    closed.querySelector('[name="reason"]').focus();
  }
  if (target.matches("[data-cancel]")) cancel(target);
  if (!target.closest("form")) target.closest("#notices .notice")?.remove();
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const modified = event.ctrlKey || event.metaKey;
  const paused = document.getElementById("paused");
  if (key === "Escape" && paused?.hidden !== false) document.getElementById("notices").replaceChildren();
  if (key === "Escape" || key === "Tab") setPaused(false);
  if (target.matches(`${TEXT_FIELDS}, .entry-form *, #bulk details[open] *`)) {
    if (key === "Escape" && target.closest(".entry-form") && !event.isComposing) cancel(target);
    if (key === "Enter" && modified && !target.closest("#decide")) {
      event.preventDefault();
      target.form?.querySelector(".danger")?.click();
    }
    return;
  }
  if (!paused || event.altKey || localStorage.shortcuts === "off") return;
  if (modified) {
    const rows = key === "z" ? lastDecided.splice(0) : [];
    if (rows.length) event.preventDefault(); // or the browser would undo typing in some box
    if (rows.length) decidedRow = target.closest(".entry");
    rows.forEach((row) => undone.add(row));
    afterAnswers(rows, () => undo(rows));
  } else if (!paused.hidden) {
    if (key.length === 1 || key === "Enter") event.preventDefault();
  } else if (/^\S$/u.test(key)) {
    event.preventDefault(); // or the letter would be typed into the box that it opens
    if (!event.repeat || key === "j" || key === "k") setPaused(!runShortcut(key, target.closest(".entry")));
  }
});

// After a decision is sent, the focus returns to the list, unless a reason must still be typed.
function leaveForm(form, rows) {
  const { reason } = form.elements;
  const needsReason = form.id !== "bulk" || document.activeElement.matches("details *");
  if (reason && needsReason && !reason.value.trim()) reason.focus();
  else if (form.contains(document.activeElement)) rows[0].focus({ preventScroll: true });
  decidedRow = document.activeElement.closest(".entry");
  if (form.querySelector("[data-undo]")) return rows.forEach((row) => undone.add(row));
  lastDecided = [...rows];
  for (const row of rows) {
    if (!awaited.has(row)) offers.set(row, row.querySelector('[data-key="r"]')?.dataset);
    undone.delete(row);
  }
}

// A row's box can be sent while the row still awaits a response, as after "a" and then "r".
document.addEventListener("htmx:confirm", (event) => {
  const { elt: form, issueRequest } = event.detail;
  if (!form.matches(".entry-form form")) return;
  event.preventDefault();
  form.dataset.sent = "";
  leaveForm(form, rowsOf(form));
  afterAnswers(rowsOf(form), () => issueRequest(true));
});

document.addEventListener("htmx:beforeRequest", ({ detail: { xhr, requestConfig } }) => {
  const form = requestConfig.elt;
  const rows = requestConfig.verb === "post" ? rowsOf(form) : [];
  if (!rows.length) return;
  // Not earlier: htmx forgets which button was pressed once it loses the focus.
  if (!form.matches(".entry-form form") && !undoRows.has(form)) leaveForm(form, rows);
  const answer = new Promise((resolve) => {
    xhr.addEventListener("loadend", () => {
      const accepted = xhr.status === 200 && !document.querySelector("#notices .problem");
      answered(form, rows, accepted);
      resolve(accepted);
    });
  });
  for (const row of rows) awaited.set(row, answer);
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  listHeight = document.querySelector(".entries")?.offsetHeight;
  if (!detail.requestConfig.path.endsWith("/decide")) return;
  const head = document.activeElement.closest(".entry-head");
  if (head && detail.serverResponse.includes(`id="${head.id}"`)) head.parentElement.focus({ preventScroll: true });
  // Decided rows leave the list, so the ones that were on the next page are now on this one.
  if (detail.xhr.status === 200) all('.pager [rel="next"]').forEach((link) => (link.href = location.href));
});

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  const rowsMoved = detail.requestConfig?.verb === "post" && listHeight !== document.querySelector(".entries")?.offsetHeight;
  if (target.id === "main" || rowsMoved) settle();
  if (target.id === "main") document.querySelector("[data-reveal]")?.scrollIntoView({ block: "center" });
});

// A swap of the whole page removes whatever had the focus.
document.addEventListener("htmx:afterSettle", ({ detail }) => {
  if (detail.requestConfig?.verb === "post" && document.activeElement === document.body) {
    document.getElementById("main").focus({ preventScroll: true });
  }
  refresh();
});

for (const failure of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(failure, () => {
    decidedRow = null;
    const notice = Object.assign(document.createElement("p"), { className: "notice problem" });
    notice.textContent = "The hub did not answer. Reload the page to see whether anything changed.";
    document.getElementById("notices").replaceChildren(notice);
  });
}

refresh();
