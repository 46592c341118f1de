// The console's keyboard, selection and presets. htmx does the requests.

const all = (selector) => [...document.querySelectorAll(selector)];
const boxes = () => all('.entry > [name="server"]:enabled');
let busyRow = null; // the id of the row whose decision is on its way

function refresh() {
  all("[data-needs-script]").forEach((element) => (element.hidden = false));
  all("[data-shortcuts]").forEach((box) => (box.checked = localStorage.shortcuts !== "off"));
  const bulk = document.getElementById("bulk");
  if (!bulk) return;
  const selected = boxes().filter((box) => box.checked).length;
  bulk.classList.toggle("armed", selected > 0);
  bulk.querySelector("[data-selected]").textContent = `${selected} selected`;
  bulk.querySelector("[data-select-all]").checked = selected > 0 && selected === boxes().length;
}

function cancel(form) {
  form.closest(".entry").focus();
  form.remove();
}

// A preset replaces another preset, but is added to the moderator's own words.
function fill(box, presets) {
  const own = [...presets.options].some((option) => option.value === box.value) ? "" : box.value;
  box.value = [own, presets.value].filter(Boolean).join("\n");
}

function step(row, by) {
  const rows = all(".entry");
  rows[row ? rows.indexOf(row) + by : 0]?.focus();
}

document.addEventListener("change", ({ target }) => {
  if (target.dataset.fills) fill(document.getElementById(target.dataset.fills), target);
  if ("selectAll" in target.dataset) boxes().forEach((box) => (box.checked = target.checked));
  if ("shortcuts" in target.dataset) localStorage.shortcuts = target.checked ? "on" : "off";
  refresh();
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-cancel]")) cancel(target.form);
  if (target.matches("#notices .notice")) target.remove();
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (key === "Escape") document.getElementById("notices").replaceChildren();
  if (target.matches("textarea, select, input:not([type=checkbox])")) {
    if (key === "Escape" && target.closest(".entry-form")) cancel(target.form);
    if (key === "Enter" && (event.ctrlKey || event.metaKey) && !target.closest("#decide")) {
      target.form?.querySelector(".danger")?.click();
    }
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || localStorage.shortcuts === "off") return;
  const row = target.closest(".entry");
  if (key === "j" || key === "k") step(row, key === "j" ? 1 : -1);
  else if (/^[aorx]$/.test(key) && !event.repeat) row?.querySelector(`[data-key="${key}"]`)?.click();
});

document.addEventListener("htmx:beforeRequest", ({ target, detail }) => {
  if (detail.requestConfig.verb === "post") busyRow = target.closest(".entry")?.id;
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!detail.requestConfig.path.endsWith("/decide") || detail.xhr.status !== 200) return;
  // Decided rows leave the list, so the ones that were on the next page are now on this one.
  all('.pager [rel="next"]').forEach((link) => (link.href = location.href));
  const form = detail.requestConfig.elt;
  if (form.id === "bulk") {
    form.reset();
    form.querySelector("details")?.removeAttribute("open");
  }
});

// A swap removes whatever had the focus, so it is put where work goes on.
document.addEventListener("htmx:afterSettle", ({ target, detail }) => {
  if (target.matches(".entry-form")) target.querySelector("select").focus();
  if (detail.requestConfig?.verb === "post" && document.activeElement === document.body) {
    document.getElementById(busyRow ?? "main")?.focus({ preventScroll: true });
  }
  refresh();
});

for (const failure of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(failure, () => {
    const notice = Object.assign(document.createElement("p"), { className: "notice problem" });
    notice.textContent = "The hub did not answer. Reload the page to see whether anything changed.";
    document.getElementById("notices").replaceChildren(notice);
  });
}

refresh();
