// Small comforts. Every page works without them.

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

// An image that failed, or is too small to enlarge, makes way for the text or for the avatar's initial.
function dropIfUseless(image) {
  if (!image.matches(".picture img, .avatar img") || !image.complete) return;
  const picture = image.closest(".picture");
  if (Math.min(image.naturalWidth, image.naturalHeight) < (picture ? 49 : 2)) (picture ?? image).remove();
}

// The HTML of one of the hub's own fragments, or null if it did not come.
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
      history.replaceState(null, "", query);
    }, 150);
  });
}

async function poll() {
  const element = document.querySelector("[data-poll]");
  if (!element) return;
  const html = await fragment(element.dataset.poll);
  if (html === null) return;
  element.outerHTML = html;
  setTimeout(poll, 1500);
}

showCopyButtons();
document.addEventListener("htmx:load", showCopyButtons);
document.addEventListener("click", copy);
document.querySelectorAll("img").forEach(dropIfUseless);
for (const outcome of ["load", "error"]) {
  document.addEventListener(outcome, ({ target }) => dropIfUseless(target), { capture: true });
}
document.querySelectorAll("[data-results]").forEach(searchAsTyped);
setTimeout(poll, 1000);
