
// The page of a rollout.

// Keeps the grid up to date during an execution, and loads the page again once a stage's state has changed, or the
// session has ended.
each("#grid[data-live]", (grid) => {
  const { page, state } = grid.dataset;
  let shown = null;
  const refresh = async () => {
    const reply = await fetch(`${page}/grid`).catch(() => null);
    if (reply?.redirected) return location.replace(page);
    const fresh = reply && (await parse(reply).then((found) => found.getElementById("grid"), () => null));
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

// A reload must not widen a decision on one stage to all of them.
each("#review select[name=stage]", (select) => {
  const key = `stage ${select.form.dataset.plan}`;
  const chosen = sessionStorage.getItem(key);
  if ([...select.options].some((option) => option.value === chosen)) select.value = chosen;
  select.addEventListener("change", () => sessionStorage.setItem(key, select.value));
});
