// A busy program whose call graph is known: a line that calls ends with "// calls" and the names that it may call.
// Arguments: how many workers run it too, "gc" to keep the collector busy moving things, and for how many seconds.
'use strict';
const { Worker, isMainThread } = require('worker_threads');
const vm = require('vm');

let sink = 0;
const kept = new Array(20000).fill(null);

function leaf(x) {
  return (x * 31 + 7) % 1009;
}

function middle(x) {
  const first = leaf(x); // calls leaf
  return first + heavy(x); // calls heavy
}

// Too large to be inlined, so its callers' inlined frames show at a real call.
function heavy(x) {
  let y = x | 0;
  for (let i = 0; i < 3; i++) {
    y = (y ^ (y << 3)) + (y >> 2) - (y & 77) + (y | 5) - (y >>> 7) + (i ^ y) - (i << 2) + (y % 13) - (y >> 9) + i | 0;
    y = (y ^ (y << 4)) + (y >> 3) - (y & 78) + (y | 6) - (y >>> 8) + (i ^ y) - (i << 3) + (y % 17) - (y >> 8) + i | 0;
    y = (y ^ (y << 5)) + (y >> 4) - (y & 79) + (y | 7) - (y >>> 9) + (i ^ y) - (i << 4) + (y % 19) - (y >> 7) + i | 0;
    y = (y ^ (y << 6)) + (y >> 5) - (y & 80) + (y | 8) - (y >>> 6) + (i ^ y) - (i << 5) + (y % 23) - (y >> 6) + i | 0;
    y = (y ^ (y << 7)) + (y >> 6) - (y & 81) + (y | 9) - (y >>> 5) + (i ^ y) - (i << 6) + (y % 29) - (y >> 5) + i | 0;
  }
  return y & 1023;
}

function chain(x) {
  return middle(x) + 1; // calls middle
}

function recurse(depth) {
  if (depth === 0) return chain(3); // calls chain
  return recurse(depth - 1) + 1; // calls recurse
}

class Point {
  constructor(x) {
    this.x = leaf(x); // calls leaf
  }

  norm() {
    return heavy(this.x); // calls heavy
  }
}

function allocate(x) {
  const point = new Point(x); // calls Point
  kept[x % kept.length] = [point, `p${x}`];
  return point.norm(); // calls norm
}

function compare(a, b) {
  return leaf(a) - leaf(b); // calls leaf
}

function sorted(x) {
  return [x, 5, 3].sort(compare)[0]; // calls compare
}

function closures(x) {
  const scale = (y) => {
    return leaf(y + x); // calls leaf
  };
  return [1, 2].map(scale)[1]; // calls scale
}

function revive(key, value) {
  return key ? heavy(value) : value; // calls heavy
}

function throughCpp() {
  return JSON.parse('[4]', revive)[0]; // calls revive
}

function* numbers(x) {
  yield leaf(x); // calls leaf
}

function iterate(x) {
  let sum = 0;
  for (const number of numbers(x)) sum += number; // calls numbers
  return sum;
}

function variadic(...values) {
  return leaf(values.length); // calls leaf
}

const bound = variadic.bind(null, 1, 2);

function spread(values) {
  return bound(...values) + variadic.apply(null, values); // calls variadic
}

function fail(x) {
  throw x;
}

function recover(x) {
  try {
    fail(x); // calls fail
  } catch (thrown) {
    return leaf(thrown); // calls leaf
  }
}

function matches(x) {
  return /(\d+)-[a-c]+/.test(`${x}-abc`) ? 1 : 0;
}

function round(x) {
  sink += chain(x); // calls chain
  sink += recurse(4); // calls recurse
  sink += allocate(x); // calls allocate
  sink += closures(x); // calls closures
  sink += iterate(x); // calls iterate
  sink += spread([x, x]); // calls spread
  if (x % 4 === 0) sink += sorted(x); // calls sorted
  if (x % 4 === 1) sink += matches(x); // calls matches
  if (x % 16 === 2) sink += throughCpp(); // calls throughCpp
  if (x % 64 === 3) sink += recover(x); // calls recover
  sink &= 0xffff;
}

function main(collects, end) {
  for (let x = 0; ; x = (x + 1) & 0xfffff) {
    round(x); // calls round
    if (x % 16384 !== 0) continue;
    if (collects) collect();
    if (Date.now() > end) return;
  }
}

require('v8').setFlagsFromString('--expose-gc');
const collect = vm.runInNewContext('gc');
const [workers, collects] = [Number(process.argv[2] ?? 0), process.argv[3] === 'gc'];
if (isMainThread) {
  for (let i = 0; i < workers; i++) new Worker(__filename, { argv: process.argv.slice(2) });
  require('fs').writeSync(1, 'ready\n');
}
main(collects, Date.now() + 1000 * Number(process.argv[4] ?? Infinity)); // calls main
