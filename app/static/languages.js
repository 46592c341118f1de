// Offers the visitor's own language beside the menu. The browser knows it, so the page can be the same for everyone.

const menu = document.currentScript.closest(".languages");
const codes = navigator.languages.map((tag) => tag.toLowerCase().split("-")[0].replace(/^nb$/, "no"));
const own = codes.map((code) => menu.querySelector(`nav a[lang="${CSS.escape(code)}"]`)).find(Boolean);
if (own) {
  const offer = own.cloneNode(true);
  offer.className = "button small own-language";
  menu.prepend(offer);
}
