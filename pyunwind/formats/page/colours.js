// Colours, as [hue, saturation, lightness]. All are light enough for dark text, on a light page or a dark one.

const CATEGORY_COLOURS = new Map([
  ["Java", [146, 50, 66]],
  ["JS", [47, 92, 66]],
  ["JavaScript", [47, 92, 66]],
  ["Python", [205, 78, 72]],
  ["native", [12, 88, 75]],
  ["JVM", [228, 78, 80]],
  ["GC", [30, 95, 68]],
  ["GC / CC", [30, 95, 68]],
  ["JIT compiler", [263, 72, 80]],
  ["kernel", [345, 72, 73]],
  ["generated", [72, 48, 66]],
  ["DOM", [205, 78, 72]],
  ["Layout", [263, 72, 80]],
  ["Graphics", [146, 50, 66]],
  ["Idle", [220, 10, 86]],
  ["Other", [26, 72, 76]],
]);
const KIND_COLOURS = new Map([
  ["native", [12, 88, 75]],
  ["kernel", [345, 72, 73]],
  ["interpreted", [47, 92, 68]],
  ["compiled", [146, 50, 66]],
  ["inlined", [186, 58, 68]],
  ["stub", [263, 72, 80]],
  ["label", [220, 14, 78]],
  ["generated", [72, 48, 66]],
]);
// Within a category, inlined frames lean towards blue and interpreted ones are paler.
const KIND_SHIFTS = new Map([
  ["inlined", [26, 0, 3]],
  ["interpreted", [-14, -2, 14]],
  ["stub", [0, -24, 6]],
]);
const NEUTRAL = [220, 8, 84];
const MATCH_COLOUR = [292, 90, 72];

// A number from 0 to 1 that depends only on the text.
function scatter(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < Math.min(text.length, 200); at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return (Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) >>> 0) / 2 ** 32;
}

const css = ([hue, saturation, lightness]) => `hsl(${hue} ${saturation}% ${lightness}%)`;
const shifted = (colour, shift) => colour.map((value, index) => value + shift[index]);
const faded = ([hue, saturation, lightness]) => [hue, saturation * 0.4, 54 + lightness * 0.4];
const categoryColour = (name) => CATEGORY_COLOURS.get(name) ?? [160 + scatter(name) * 110, 55, 75];

// `growth` runs from -1 (gone) to 1 (new).
function changeColour(growth) {
  const strength = Math.min(1, Math.abs(growth) * 1.6) ** 0.75;
  return [growth > 0 ? 6 : 213, 90 * Math.min(1, strength * 3), 90 - 24 * strength];
}

function boxColour(tree, box, colouring) {
  if (box.func < 0) return NEUTRAL;
  if (isComparison) return changeColour(box.change / (2 * box.weight));
  const kind = data.kinds[tree.breakdown(box, nodeKind)[0][0]];
  const category = data.categories[tree.breakdown(box, nodeCategory)[0][0]];
  const variation = scatter(box.name) - 0.5;
  if (colouring === "kind") return shifted(KIND_COLOURS.get(kind) ?? NEUTRAL, [0, 0, variation * 6]);
  if (category === "Other") return shifted(categoryColour(category), [variation * 34, 10, variation * -5]);
  const colour = shifted(categoryColour(category), KIND_SHIFTS.get(kind) ?? [0, 0, 0]);
  return shifted(colour, [variation * 8, 0, variation * 7]);
}

