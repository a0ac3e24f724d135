// The shop's basket, which lives in localStorage.
{
  /** @type {string[]} */
  const items = JSON.parse(localStorage.getItem("basket") ?? "[]");

  for (const button of document.querySelectorAll("button")) {
    const { item } = button.dataset;
    if (!item) continue;
    button.addEventListener("click", () => {
      items.push(item);
      localStorage.setItem("basket", JSON.stringify(items));
    });
  }
  document.querySelector("[name=basket]")?.setAttribute("value", items.join(" and "));
}
