// The console's keyboard, selection and presets. htmx does the requests.

const all = (selector) => [...document.querySelectorAll(selector)];
const boxes = () => all('.entry > [name="server"]:enabled');
const MOST_NAMED = 12;
let busyRow = null; // the id of the row whose decision is on its way
let decidedRow = null; // the id of one that was just acted on, where "a" may now mean something else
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

// Things have moved under the pointer. See "settling" in site.css.
function settle() {
  const main = document.getElementById("main");
  main.classList.remove("settling");
  main.getAnimations(); // which applies the style, so that the animation starts again
  main.classList.add("settling");
}

// Typing goes into a box from the first key, not to the shortcuts. drafts.js carries it into the real one.
function openReasonBox(place) {
  const id = `reason-${place.closest(".entry").id}`;
  if (!document.getElementById(id)) {
    place.replaceChildren(Object.assign(document.createElement("textarea"), { id, ariaLabel: "Public reason" }));
  }
  document.getElementById(id).focus();
}

function cancel(inside) {
  const row = inside.closest(".entry");
  htmx.trigger(row.querySelector('[data-key="r"]'), "htmx:abort");
  row.focus();
  row.querySelector(".entry-form").replaceChildren();
  row.querySelector(".entry-form").removeAttribute("data-send");
}

// A preset replaces another preset, but is added to the moderator's own words.
function fill(box, presets) {
  const own = [...presets.options].some((option) => option.value === box.value) ? "" : box.value;
  box.value = [own, presets.value].filter(Boolean).join("\n");
}

function step(row, by) {
  const rows = all(".entry");
  const next = rows[row ? rows.indexOf(row) + by : 0];
  if (next) decidedRow = null;
  next?.focus();
}

document.addEventListener("change", ({ target }) => {
  if (target.dataset.fills) fill(document.getElementById(target.dataset.fills), target);
  if ("selectAll" in target.dataset) boxes().forEach((box) => (box.checked = target.checked));
  if ("shortcuts" in target.dataset) localStorage.shortcuts = target.checked ? "on" : "off";
  refresh();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-cancel]")) cancel(target);
  if (!target.closest("form")) target.closest("#notices .notice")?.remove();
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Escape") document.getElementById("notices").replaceChildren();
  if (target.matches("textarea, select, input:not([type=checkbox]), .entry-form *")) {
    if (key === "Escape" && target.closest(".entry-form")) cancel(target);
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && !target.closest("#decide")) {
      if (target.form) target.form.querySelector(".danger")?.click();
      else target.closest(".entry-form")?.toggleAttribute("data-send", true); // once the form has come
    }
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || localStorage.shortcuts === "off") return;
  const row = target.closest(".entry");
  if (key === "j" || key === "k") step(row, key === "j" ? 1 : -1);
  if (!row || !/^[aorx]$/.test(key) || event.repeat || (key === "a" && row.id === decidedRow)) return;
  event.preventDefault(); // or the letter would be typed into the box that it opens
  row.querySelector(`[data-key="${key}"]`)?.click();
});

document.addEventListener("htmx:beforeRequest", ({ target, detail }) => {
  if (detail.target.matches(".entry-form")) openReasonBox(detail.target);
  if (detail.requestConfig.verb !== "post") return;
  busyRow = target.closest(".entry")?.id;
  decidedRow = busyRow ?? document.activeElement.closest(".entry")?.id ?? null;
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  listHeight = document.querySelector(".entries")?.offsetHeight;
  if (!detail.requestConfig.path.endsWith("/decide") || detail.xhr.status !== 200) return;
  // Decided rows leave the list, so the ones that were on the next page are now on this one.
  all('.pager [rel="next"]').forEach((link) => (link.href = location.href));
  const form = detail.requestConfig.elt;
  if (form.id === "bulk") {
    form.reset();
    form.querySelector("details")?.removeAttribute("open");
  }
});

document.addEventListener("htmx:afterSwap", ({ target, detail }) => {
  const rowsMoved = detail.requestConfig?.verb === "post" && listHeight !== document.querySelector(".entries")?.offsetHeight;
  if (target.id === "main" || rowsMoved) settle();
  if (target.id === "main") document.querySelector("[data-reveal]")?.scrollIntoView({ block: "center" });
});

// A swap removes whatever had the focus, so it is put where work goes on.
document.addEventListener("htmx:afterSettle", ({ target, detail }) => {
  if (target.matches("[data-send]")) {
    target.removeAttribute("data-send");
    target.querySelector(".danger")?.click();
  }
  if (detail.requestConfig?.verb === "post" && document.activeElement === document.body) {
    document.getElementById(busyRow ?? "main")?.focus({ preventScroll: true });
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
