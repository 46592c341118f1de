// Progressive enhancements. Every page works without them.

function showCopyButtons() {
  for (const button of document.querySelectorAll("[data-copy]")) button.hidden = !navigator.clipboard;
}

async function copy(event) {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.dataset.copy);
  const label = button.firstChild.textContent;
  button.firstChild.textContent = "Copied";
  if (label !== "Copied") setTimeout(() => (button.firstChild.textContent = label), 1500);
}

// Removes an image that failed or is too small to enlarge, leaving the text or the avatar's initial.
function dropIfUseless(image) {
  if (!image.matches(".picture img, .avatar img") || !image.complete) return;
  const picture = image.closest(".picture");
  if (Math.min(image.naturalWidth, image.naturalHeight) < (picture ? 49 : 2)) (picture ?? image).remove();
}

// The HTML of one of the hub's own fragments, or null if the request failed.
async function fragment(url, signal) {
  try {
    const response = await fetch(url, { signal });
    return response.ok && !response.redirected ? await response.text() : null;
  } catch {
    return null;
  }
}

function searchAsTyped(box) {
  const results = document.getElementById("results");
  let timer, latest;
  box.addEventListener("input", () => {
    clearTimeout(timer);
    latest?.abort();
    timer = setTimeout(async () => {
      latest = new AbortController();
      const query = `?${new URLSearchParams({ q: box.value })}`;
      const html = await fragment(box.dataset.results + query, latest.signal);
      if (html === null) return;
      results.innerHTML = html;
      document.getElementById("found").textContent = results.firstElementChild.dataset.found;
      // A query that redirects is kept out of the history, or Back would redirect forward again.
      if (!("opens" in results.firstElementChild.dataset)) history.replaceState(null, "", query);
    }, 150);
  });
}

// Polls an import's progress, retrying after failures. At the end the rows are reloaded, unless they are being edited.
async function poll() {
  const element = document.querySelector("[data-poll]");
  if (!element) return;
  const html = await fragment(element.dataset.poll, AbortSignal.timeout(10_000));
  if (html !== null && (html.includes("data-poll") || (await refreshRows()))) element.outerHTML = html;
  setTimeout(poll, html === null ? 3000 : 1500);
}

async function refreshRows() {
  const rows = document.getElementById("followed");
  const html = await fragment(rows.dataset.source, AbortSignal.timeout(10_000));
  if (html !== null && !rows.querySelector("[open], input:checked, input:focus")) {
    rows.replaceWith(new DOMParser().parseFromString(html, "text/html").getElementById(rows.id));
  }
  return html !== null;
}

function markOpenedAsSeen({ target, button }) {
  const card = target.closest(".headline a, .publisher, .episode")?.closest("[data-story]");
  if (!card || button > 1) return;
  const form = document.getElementById("seen");
  navigator.sendBeacon(form.action, new URLSearchParams({ csrf_token: form.csrf_token.value, stories: card.dataset.story }));
  delete card.dataset.story;
  card.querySelector(".badge.new").style.visibility = "hidden";
}

// The select-all box ticks the rows. Its value holds the ids of every page, less any that are unticked.
function tickTogether({ target }) {
  const boxes = [...(target.form?.elements ?? [])].filter((box) => box.type === "checkbox");
  const all = boxes.find((box) => "all" in box.dataset);
  if (!all || target.type !== "checkbox") return;
  if (target === all) for (const box of boxes) box.checked = all.checked;
  const spared = boxes.filter((box) => all.checked && !box.checked).map((box) => box.value);
  all.dataset.all ||= all.value;
  all.value = all.dataset.all.split(" ").filter((id) => !spared.includes(id)).join(" ");
  all.indeterminate = spared.length > 0;
}

// The second click of a double click lands on whatever the first has moved under the pointer.
function ignoreSecondClick(event) {
  if (event.detail < 2 || !event.target.closest('form[method="post"] button, [hx-get]')) return;
  event.preventDefault();
  event.stopPropagation();
}

// A page that Back restores from a cache has its old nonce, but a form sent from it is a new submission.
function renewNonces() {
  const nonce = crypto.getRandomValues(new Uint32Array(3)).join("-");
  for (const field of document.getElementsByName("nonce")) field.value = nonce;
}

showCopyButtons();
document.addEventListener("click", ignoreSecondClick, { capture: true });
renewNonces();
addEventListener("pageshow", ({ persisted }) => persisted && renewNonces());
document.addEventListener("htmx:load", showCopyButtons);
document.addEventListener("click", copy);
document.addEventListener("change", tickTogether);
for (const kind of ["click", "auxclick"]) document.addEventListener(kind, markOpenedAsSeen);
document.querySelectorAll("img").forEach(dropIfUseless);
for (const outcome of ["load", "error"]) {
  document.addEventListener(outcome, ({ target }) => dropIfUseless(target), { capture: true });
}
document.querySelectorAll("[data-results]").forEach(searchAsTyped);
setTimeout(poll, 1000);
