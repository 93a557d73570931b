// The header, the tooltip and the keys. Names reach the page only as text nodes.

const MAX_THREAD_CHOICES = 1000;

const byId = (id) => document.getElementById(id);
const graph = new Graph(byId("scroller"), byId("graph"));
const isInverted = () => byId("invert").getAttribute("aria-pressed") === "true";

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const percent = (share) => `${(100 * share || 0).toFixed(share > 0 && share < 0.001 ? 2 : 1)}%`;
const shareOfAll = (weight) => percent(weight / graph.tree.root.weight);
const count = (weight) => weight.toLocaleString("en-US", { maximumFractionDigits: weight < 1000 ? 2 : 0 });

function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

function amount(weight) {
  return data.unit === "bytes" ? size(weight) : `${count(weight)} ${weight === 1 ? "sample" : "samples"}`;
}

function legendKey(colour, name, note = "") {
  const key = element("span", element("i"), name, element("small", note));
  key.className = "key";
  key.firstChild.style.background = css(colour);
  return key;
}

function legendKeys() {
  if (isComparison) {
    const steps = [[-1, "gone"], [-0.2, "smaller share"], [0, "the same"], [0.2, "larger share"], [1, "new"]];
    return steps.map(([growth, name]) => legendKey(changeColour(growth), name));
  }
  const byKind = graph.colouring === "kind";
  return (byKind ? graph.tree.kindWeights() : graph.tree.categoryWeights)
    .map((weight, index) => [weight, (byKind ? data.kinds : data.categories)[index]])
    .filter(([weight]) => weight > 0)
    .sort((a, b) => b[0] - a[0])
    .slice(0, 24)
    .map(([weight, name]) => legendKey(byKind ? KIND_COLOURS.get(name) : categoryColour(name), name, shareOfAll(weight)));
}

function updateHeader() {
  const total = isComparison ? [] : [`${count(graph.tree.root.weight)} ${data.measure}`];
  byId("facts").textContent = [...total, ...data.facts].join(" · ");
  byId("legend").replaceChildren(...legendKeys());
  byId("reset").disabled = graph.focus === graph.tree.root;
  byId("matched").textContent = graph.isMatch ? shareOfAll(graph.tree.weightThrough(graph.isMatch)) : "";
}

// The menu offers each thread, and each set of threads whose names differ only in their numbers.
function threadChoices() {
  const weights = data.threads.map(() => 0);
  data.rows.thread?.forEach((thread, row) => (weights[thread] += data.rows.weight[row]));
  const pools = new Map();
  const singles = data.threads.flatMap(({ name, tid }, index) => {
    if (!weights[index]) return [];
    const pool = name.replace(/\d+/g, "*");
    if (!pools.has(pool)) pools.set(pool, []);
    pools.get(pool).push(index);
    return [{ title: `${name} (${tid})`, members: [index] }];
  });
  const pooled = [...pools]
    .filter(([, members]) => members.length > 1 && members.length < singles.length)
    .map(([name, members]) => ({ title: `${name} (${members.length} threads)`, members }));
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  const choices = [...pooled, ...singles];
  for (const choice of choices) choice.share = choice.members.reduce((sum, index) => sum + weights[index], 0) / total;
  return choices.sort((a, b) => b.share - a.share).slice(0, MAX_THREAD_CHOICES);
}

const choices = threadChoices();

function rebuild() {
  const members = new Set(choices[byId("thread").selectedIndex - 1]?.members);
  graph.show(new Tree((row) => !members.size || members.has(data.rows.thread[row]), isInverted()));
  updateHeader();
}

function zoomTo(box) {
  byId("tooltip").hidden = true;
  graph.zoomTo(box);
  updateHeader();
}

function matcher(query) {
  const pattern = query.match(/^\/(.+)\/(i?)$/);
  try {
    if (pattern) return RegExp.prototype.test.bind(new RegExp(pattern[1], pattern[2]));
  } catch {
    // Half-typed expressions are searched for as text.
  }
  return (name) => name.toLowerCase().includes(query.toLowerCase());
}

function search() {
  const query = byId("search").value;
  graph.isMatch = query ? Uint8Array.from(data.names, matcher(query)) : null;
  graph.draw();
  updateHeader();
}

function measures(box) {
  if (isComparison) {
    const change = `${box.change < 0 ? "−" : "+"}${percent(Math.abs(box.change))}`;
    return { Before: percent(Math.abs(box.weight - box.change / 2)), After: percent(Math.abs(box.weight + box.change / 2)), Change: change };
  }
  const weighed = (weight) => `${shareOfAll(weight)} · ${amount(weight)}`;
  if (box.func < 0) return { Total: weighed(box.weight) };
  const mix = (column, names) =>
    graph.tree
      .breakdown(box, column)
      .map(([value, weight], _, all) => (all.length > 1 ? `${names[value]} ${percent(weight / box.weight)}` : names[value]))
      .join(", ");
  return {
    Total: weighed(box.weight),
    Self: weighed(graph.tree.selfWeight(box)),
    Category: mix(nodeCategory, data.categories),
    Kind: mix(nodeKind, data.kinds),
  };
}

function places({ func }) {
  const [signature, file, module] = [data.functionSignature, data.functionFile, data.functionModule].map(
    (column) => data.places[column[func]],
  );
  const line = file && data.functionLine[func] ? `:${data.functionLine[func]}` : "";
  return [signature, file && file + line, module].filter(Boolean);
}

function hover(event) {
  const box = event.type === "pointerleave" ? null : graph.boxAt(event.offsetX, event.offsetY);
  const tooltip = byId("tooltip");
  tooltip.hidden = !box;
  graph.canvas.style.cursor = box ? "pointer" : "";
  if (box !== graph.hovered) {
    graph.hovered = box;
    graph.draw();
    if (!box) return;
    const rows = Object.entries(measures(box)).flatMap(([name, value]) => [element("dt", name), element("dd", value)]);
    tooltip.replaceChildren(element("h2", box.name), ...places(box).map((text) => element("p", text)), element("dl", ...rows));
  }
  const x = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 8);
  const fitsBelow = event.clientY + 20 + tooltip.offsetHeight < innerHeight;
  tooltip.style.translate = `${x}px ${Math.max(0, event.clientY + (fitsBelow ? 20 : -12 - tooltip.offsetHeight))}px`;
}

function press(event) {
  const isTyping = event.target.matches("input, select");
  const hasModifier = event.ctrlKey || event.metaKey;
  if (hasModifier ? event.key === "f" : event.key === "/" && !isTyping) {
    event.preventDefault();
    byId("search").select();
  } else if (event.key === "i" && !isTyping && !hasModifier) {
    byId("invert").click();
  } else if (event.key === "Escape" && !isTyping) {
    zoomTo(graph.tree.root);
  }
}

byId("title").textContent = byId("title").title = document.title;
byId("warnings").textContent = data.warnings.join("; ");
byId("thread").add(new Option("All threads"));
for (const { title, share } of choices) byId("thread").add(new Option(`${title} · ${percent(share)}`));
byId("thread").hidden = choices.length < 2;
byId("colouring").hidden = isComparison;

byId("thread").onchange = rebuild;
byId("search").oninput = search;
byId("reset").onclick = () => zoomTo(graph.tree.root);
byId("invert").onclick = () => {
  byId("invert").setAttribute("aria-pressed", !isInverted());
  rebuild();
};
byId("colouring").onchange = () => {
  graph.colouring = byId("colouring").value;
  graph.draw();
  updateHeader();
};
graph.canvas.onclick = (event) => {
  const box = graph.boxAt(event.offsetX, event.offsetY);
  if (box) zoomTo(box);
};
graph.canvas.onpointermove = graph.canvas.onpointerleave = hover;
graph.scroller.onscroll = () => {
  byId("tooltip").hidden = true;
  graph.draw();
};
document.onkeydown = press;

rebuild();
new ResizeObserver(() => graph.layOut()).observe(graph.scroller);
