// Enlarges a plot.

const byId = (id) => document.getElementById(id);

for (const button of document.querySelectorAll(".enlarge")) {
  button.addEventListener("click", () => {
    const dialog = byId("enlarged");
    dialog.querySelector("div").replaceChildren(button.firstElementChild.cloneNode());
    dialog.querySelector("p").replaceChildren(...button.nextElementSibling.cloneNode(true).childNodes);
    dialog.showModal();
  });
}
byId("enlarged").addEventListener("click", () => byId("enlarged").close());
