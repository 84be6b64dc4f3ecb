// Conveniences only: every page works without this file.

const each = (selector, use) => document.querySelectorAll(selector).forEach(use);
const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");
const printable = (text) => text.replace(/[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0).toString(16)}}`);

document.documentElement.classList.add("scripted");

// Follows a plan that is being worked out or executed, and loads the page again once its state has changed.
each("#progress", (panel) => {
  const [bar, status, ticker] = ["progress", "[role=status]", ".ticker"].map((part) => panel.querySelector(part));
  const events = new EventSource(panel.dataset.events);
  events.addEventListener("progress", (event) => {
    const { state, done, total } = JSON.parse(event.data);
    if (state !== panel.dataset.state) {
      events.close();
      location.replace(location.pathname + location.search);
    } else if (total > 0) {
      Object.assign(bar, { max: total, value: done });
      status.textContent = `${done.toLocaleString("en")} of ${total.toLocaleString("en")} object${total > 1 ? "s" : ""} done`;
    }
  });
  events.addEventListener("outcome", (event) => {
    const { result, kind, namespace, name } = JSON.parse(event.data);
    const line = document.createElement("li");
    line.textContent = printable(`${result} ${kind} ${namespace ? `${namespace}/` : ""}${name}`);
    ticker.append(line);
    if (ticker.children.length > 5) ticker.firstChild.remove();
  });
  // A stream that connects again starts from the first outcome.
  events.addEventListener("open", () => ticker.replaceChildren());
  // The browser gives up for good on a reply that is no stream, such as a proxy's error during a restart.
  events.addEventListener("error", () => {
    if (events.readyState === EventSource.CLOSED) setTimeout(() => location.reload(), 5000);
  });
});

// Continues a long diff in place.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a.more");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const next = await fetch(link.href).then(parse).then((page) => page.querySelector(".window"), () => null);
  if (!next) return location.assign(link.href);
  const table = next.querySelector("table");
  link.replaceWith(...next.children);
  table.tabIndex = -1;
  table.focus({ preventScroll: true });
});

each("[data-view]", (link) =>
  link.addEventListener("click", () => {
    document.cookie = `kubeplan-view=${link.dataset.view}; path=/; max-age=31536000; samesite=lax`;
  }),
);

each("#fold", (button) =>
  button.addEventListener("click", () => {
    const open = button.textContent === "Expand all";
    each("[id^=object-]", (card) => (card.open = open));
    button.textContent = open ? "Collapse all" : "Expand all";
  }),
);

each("[data-copy]", (button) =>
  button.addEventListener("click", async () => {
    const field = document.getElementById(button.dataset.copy);
    field.select();
    // Only a page served over HTTPS or from this machine has a clipboard.
    await navigator.clipboard?.writeText(field.value);
    button.textContent = navigator.clipboard ? "Copied" : "Selected";
  }),
);

// The files of a dropped file or folder, named by their paths. Of a folder only the manifests are taken.
async function filesOf(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [new File([file], entry.fullPath.slice(1))];
  }
  const [reader, files] = [entry.createReader(), []];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return files;
    const wanted = batch.filter(({ name, isFile }) => !name.startsWith(".") && (!isFile || /\.(ya?ml|json)$/.test(name)));
    files.push(...(await Promise.all(wanted.map(filesOf))).flat());
  }
}

each("#new-plan", (form) => {
  const [chooser, problem, button] = ["[type=file]", "#problem", "button"].map((part) => form.querySelector(part));
  const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
  form.addEventListener("dragover", (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    form.classList.add("dropping");
  });
  form.addEventListener("dragleave", () => form.classList.remove("dropping"));
  form.addEventListener("drop", async (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    form.classList.remove("dropping");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const dropped = items.map((item) => (item.webkitGetAsEntry() ? filesOf(item.webkitGetAsEntry()) : item.getAsFile()));
    const all = new DataTransfer();
    for (const file of [...chooser.files, ...(await Promise.all(dropped)).flat()]) all.items.add(file);
    chooser.files = all.files;
  });

  // The server never sends manifests back, since they can hold secrets. Staying on the page keeps them after a refusal.
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    button.disabled = true;
    let message = "The service cannot be reached. Try again.";
    try {
      const response = await fetch(form.action, { method: "POST", body: new FormData(form) });
      if (response.redirected) return location.assign(response.url);
      message = (await parse(response)).querySelector("#problem")?.textContent ?? `The service answered ${response.status}.`;
    } catch {
      // The message above says it.
    } finally {
      button.disabled = false;
    }
    problem.lastElementChild.textContent = message;
    problem.hidden = false;
  });
});
