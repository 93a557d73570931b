// Drawing. The canvas is only as tall as the window and stays in place while its tall parent scrolls, so a stack can
// be any depth.

const ROW_PX = 20;
const MIN_BOX_PX = 0.4;
const TEXT_INSET_PX = 5;
const INK = "#17191e";

class Graph {
  constructor(scroller, canvas) {
    this.scroller = scroller;
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    this.colouring = "category";
    this.isMatch = null; // by function, during a search
    this.hovered = null;
  }

  show(tree) {
    this.tree = tree;
    this.scroller.scrollTop = 0;
    this.zoomTo(tree.root);
  }

  zoomTo(box) {
    this.focus = box;
    this.hovered = null;
    this.layOut();
  }

  // Finds the boxes that are wide enough to see, row by row.
  layOut() {
    this.width = this.canvas.parentElement.clientWidth;
    this.scale = this.width / (this.focus.weight || 1);
    this.rows = [];
    for (let box = this.focus.parent; box; box = box.parent) this.rows.push([box]);
    this.rows.reverse();
    const isVisible = (box) => box.weight * this.scale >= MIN_BOX_PX;
    for (let row = [this.focus]; row.length; row = row.flatMap((box) => this.tree.childrenOf(box).filter(isVisible))) {
      this.rows.push(row);
    }
    this.canvas.parentElement.style.height = `${(this.rows.length + 1) * ROW_PX}px`;
    this.draw();
  }

  span(box) {
    if (box.depth <= this.focus.depth) return [0, this.width];
    return [(box.start - this.focus.start) * this.scale, box.weight * this.scale];
  }

  boxAt(x, y) {
    return this.rows[Math.floor((y + this.scroller.scrollTop) / ROW_PX)]?.find((box) => {
      const [left, width] = this.span(box);
      return x >= left && x < left + width;
    });
  }

  draw() {
    const { canvas, context, scroller } = this;
    const height = Math.min(scroller.clientHeight, (this.rows.length + 1) * ROW_PX);
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(this.width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = `11.5px ${getComputedStyle(canvas).fontFamily}`;
    context.letterSpacing = "0.01px"; // turns ligatures off, which would show 0x7f as a product
    context.textBaseline = "middle";
    const top = Math.round(scroller.scrollTop);
    for (const row of this.rows.slice(Math.floor(top / ROW_PX), Math.ceil((top + height) / ROW_PX))) {
      for (const box of row) this.drawBox(box, box.depth * ROW_PX - top);
    }
  }

  drawBox(box, y) {
    const { context } = this;
    const [x, fullWidth] = this.span(box);
    const width = fullWidth - Math.min(1, fullWidth / 4);
    const isMatch = this.isMatch?.[box.func];
    box.colours ??= {};
    const colour = (box.colours[this.colouring] ??= boxColour(this.tree, box, this.colouring));
    const recedes = this.isMatch || box.depth < this.focus.depth;
    context.fillStyle = css(isMatch ? MATCH_COLOUR : recedes ? faded(colour) : colour);
    context.beginPath();
    context.roundRect(x, y, width, ROW_PX - 1, width > 6 ? 3 : 0);
    context.fill();
    if (box === this.hovered) {
      context.fillStyle = "#0002";
      context.fill();
    }
    if (width < 30) return;
    context.fillStyle = INK;
    context.fillText(this.fitted(box.name, width - 2 * TEXT_INSET_PX), x + TEXT_INSET_PX, y + ROW_PX / 2);
  }

  // As much of a name as fits. Its package or namespace goes first, then its class, and only then its end.
  fitted(name, width) {
    const fits = (text) => text.length < width && this.context.measureText(text).width <= width;
    if (fits(name)) return name;
    const qualified = /^[\w$]+(?:(?:[./]|::)[\w$<>~]+)+$/.test(name) && !/\.(so|js|py)\b/.test(name);
    const parts = qualified ? name.split(/(?<=[./]|::)/) : [name];
    const short = parts.slice(-2).join("");
    if (fits(short)) return short;
    const letters = [...parts.at(-1).slice(0, width)];
    if (fits(parts.at(-1))) return parts.at(-1);
    let [low, high] = [0, letters.length];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (fits(`${letters.slice(0, middle).join("")}…`)) low = middle;
      else high = middle - 1;
    }
    return low > 1 ? `${letters.slice(0, low).join("")}…` : "";
  }
}

