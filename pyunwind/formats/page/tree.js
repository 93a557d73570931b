"use strict";
// The call tree. The file holds one tree of nodes, each a function and a kind. What is drawn are boxes, each of which
// gathers the nodes of one function on one path. A box finds its children only when it is wide enough to be drawn, so
// neither a large profile nor inverting it costs more than the screen can show.

const data = JSON.parse(document.getElementById("data").textContent);
const isComparison = "change" in data.rows;
const ROOT = data.label.length; // one more node, the parent of the roots

const nodeFunction = Int32Array.from(data.label, (label) => Math.floor(label / data.kinds.length));
const nodeKind = Uint8Array.from(data.label, (label) => label % data.kinds.length);
const parentOf = Int32Array.from(data.parentOffset, (offset, node) => (offset > node ? ROOT : node - offset));
const nodeCategory = data.category;
const firstChild = new Int32Array(ROOT + 1).fill(-1);
const nextSibling = new Int32Array(ROOT);
for (let node = 0; node < ROOT; node++) {
  nextSibling[node] = firstChild[parentOf[node]];
  firstChild[parentOf[node]] = node;
}

function sumUp(values) {
  const totals = values.slice();
  for (let node = ROOT - 1; node >= 0; node--) totals[parentOf[node]] += totals[node];
  return totals;
}

class Box {
  constructor(parent, func) {
    this.parent = parent;
    this.func = func; // -1 for the box that holds everything
    this.name = func < 0 ? "all" : data.names[func];
    this.depth = parent ? parent.depth + 1 : 0;
    this.start = 0;
    this.weight = 0;
    this.change = 0;
    this.nodes = [];
    this.sources = []; // for each of the nodes, the node whose weight it carries
    this.children = null;
  }
}

class Tree {
  // `keepsRow` chooses among the rows of samples by their index.
  constructor(keepsRow, isInverted) {
    const { node, weight, change, category } = data.rows;
    this.isInverted = isInverted;
    this.own = new Float64Array(ROOT + 1);
    this.categoryWeights = data.categories.map(() => 0);
    const ownChange = new Float64Array(ROOT + 1);
    for (let row = 0; row < node.length; row++) {
      if (!keepsRow(row)) continue;
      this.own[node[row]] += weight[row];
      if (isComparison) ownChange[node[row]] += change[row];
      else this.categoryWeights[category[row]] += weight[row];
    }
    const totals = sumUp(this.own);
    this.carried = isInverted ? this.own : totals;
    this.carriedChange = isInverted ? ownChange : sumUp(ownChange);
    this.root = new Box(null, -1);
    this.root.weight = totals[ROOT];
    this.root.nodes = [ROOT];
  }

  // Calls visit(node, source) for each node one step below the box.
  step(box, visit) {
    if (!this.isInverted) {
      for (const node of box.nodes) {
        for (let child = firstChild[node]; child >= 0; child = nextSibling[child]) visit(child, child);
      }
    } else if (box === this.root) {
      for (let node = 0; node < ROOT; node++) visit(node, node);
    } else {
      box.nodes.forEach((node, index) => parentOf[node] !== ROOT && visit(parentOf[node], box.sources[index]));
    }
  }

  childrenOf(box) {
    if (box.children) return box.children;
    const byFunction = new Map();
    this.step(box, (node, source) => {
      if (!this.carried[source]) return;
      const func = nodeFunction[node];
      if (!byFunction.has(func)) byFunction.set(func, new Box(box, func));
      const child = byFunction.get(func);
      child.weight += this.carried[source];
      child.change += this.carriedChange[source];
      child.nodes.push(node);
      child.sources.push(source);
    });
    box.children = [...byFunction.values()].sort((a, b) => b.weight - a.weight || (a.name < b.name ? -1 : 1));
    let start = box.start;
    for (const child of box.children) {
      child.start = start;
      start += child.weight;
    }
    return box.children;
  }

  // [value, weight] for each value that the box's nodes have in a column, the heaviest first.
  breakdown(box, column) {
    const weights = new Map();
    box.nodes.forEach((node, index) => {
      weights.set(column[node], (weights.get(column[node]) ?? 0) + this.carried[box.sources[index]]);
    });
    return [...weights].sort((a, b) => b[1] - a[1]);
  }

  selfWeight(box) {
    if (this.isInverted) return box.depth === 1 ? box.weight : 0;
    return box.nodes.reduce((sum, node) => sum + this.own[node], 0);
  }

  kindWeights() {
    const weights = data.kinds.map(() => 0);
    for (let node = 0; node < ROOT; node++) weights[nodeKind[node]] += this.own[node];
    return weights;
  }

  // The weight of the samples that hold any of the marked functions, each counted once.
  weightThrough(isMarked) {
    const isInside = new Uint8Array(ROOT + 1);
    let weight = 0;
    for (let node = 0; node < ROOT; node++) {
      isInside[node] = isMarked[nodeFunction[node]] | isInside[parentOf[node]];
      if (isInside[node]) weight += this.own[node];
    }
    return weight;
  }
}

