const REFRESH_MS = 1000;
const main = document.querySelector("main");
let sources = new Map();

// Blocks are known by their heading, kind and title, since their places shift when a run stops, ends or resumes.
function byName(blocks) {
  const named = new Map();
  let heading = "";
  for (const block of blocks) {
    if (block.matches("h2")) heading = block.textContent;
    let name = `${heading} ${block.tagName} ${block.matches(".mixer")} ${block.querySelector("h3, summary")?.textContent}`;
    while (named.has(name)) name += " again";
    named.set(name, block);
  }
  return named;
}

// What the reader has touched stays in the page: a figure's zoom, the box that they type in, an open fold.
function update(block, fresh) {
  const touched = block.matches(".mixer") ? "label" : ".plot";
  const kept = block.querySelector(touched);
  const parts = [...fresh.children];
  const resized = block.className !== fresh.className;
  block.className = fresh.className;
  if (!kept) return block.replaceChildren(...fresh.childNodes);
  const place = parts.indexOf(fresh.querySelector(touched));
  [...block.children].forEach((part) => part === kept || part.remove());
  kept.before(...parts.slice(0, place));
  kept.after(...parts.slice(place + 1));
  if (resized && kept.data) Plotly.Plots.resize(kept);
}

function show(html) {
  const parsed = Object.assign(document.createElement("template"), { innerHTML: html });
  const [header, ...blocks] = [...parsed.content.children].map((block) => document.adoptNode(block));
  if (!header.isEqualNode(document.querySelector("header"))) {
    document.querySelector("header").replaceWith(header);
    document.title = `${header.querySelector("h1").textContent} · aromatwin`;
  }
  const [shown, wanted, before] = [byName(main.children), byName(blocks), sources];
  sources = new Map([...wanted].map(([name, block]) => [name, block.outerHTML]));
  for (const [name, block] of shown) {
    if (wanted.has(name)) continue;
    block.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
    block.remove();
  }
  let previous = null;
  for (const [name, fresh] of wanted) {
    const block = shown.get(name) ?? fresh;
    // Moving a block would take the cursor out of it, so the others move round it.
    const next = previous ? previous.nextElementSibling : main.firstElementChild;
    if (block !== next && !block.contains(document.activeElement)) main.insertBefore(block, next);
    previous = block;
    if (sources.get(name) === before.get(name)) continue;
    if (block !== fresh) update(block, fresh);
    if (block.matches("figure")) draw(block);
    if (block.matches(".mixer")) mix(block);
    fitTables(block);
  }
}

async function refresh() {
  const html = await fetch("blocks").then((reply) => (reply.ok ? reply.text() : null), () => null);
  document.getElementById("lost").hidden = html !== null;
  setTimeout(refresh, REFRESH_MS);
  if (html !== null) show(html);
}

setTimeout(refresh, REFRESH_MS);
