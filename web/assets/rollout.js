
// The page of a rollout.

// Keeps the grid up to date during an execution, and loads the page again once the rollout's state has changed.
each("#grid[data-live]", (grid) => {
  const { page, state } = grid.dataset;
  let shown = null;
  const refresh = async () => {
    const fresh = await fetch(`${page}/grid`).then(parse).then((reply) => reply.getElementById("grid"), () => null);
    if (fresh && (fresh.dataset.state !== state || !("live" in fresh.dataset))) return location.replace(page);
    if (fresh && fresh.innerHTML !== shown) {
      shown = fresh.innerHTML;
      const focused = grid.contains(document.activeElement) && document.activeElement.getAttribute("href");
      const scrolled = grid.querySelector(".scrolls")?.scrollLeft;
      fresh.querySelector("noscript")?.remove();
      grid.replaceChildren(...fresh.children);
      grid.querySelector(".scrolls")?.scrollTo(scrolled, 0);
      if (focused) grid.querySelector(`[href="${focused}"]`)?.focus({ preventScroll: true });
    }
    setTimeout(refresh, 1000);
  };
  setTimeout(refresh, 1000);
});

// The page does not show decisions' comments, so one that is on its way is no longer a draft.
each(".overview:has(#grid) #review", (form) =>
  form.addEventListener("formdata", () => sessionStorage.removeItem(`comment ${form.dataset.plan}`)),
);
