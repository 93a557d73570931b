// Evaluates ever new pairs of functions, runs each for a moment and has the collector free it, so that the next pair
// gets the same addresses. Only outer_N calls inner_N. Each pair lives for at least the milliseconds given.
'use strict';
require('v8').setFlagsFromString('--expose-gc');
const collect = require('vm').runInNewContext('gc');
const fs = require('fs');
const lifetime = BigInt(process.argv[2]) * 1000000n;

function runPair(n) {
  const name = String(n).padStart(6, '0');
  const outer = (0, eval)(`(function () {
    function inner_${name}(x) { for (let i = 0; i < 2000; i++) x = (x * 31 + i) | 0; return x; }
    return function outer_${name}(x) { return inner_${name}(x) + 1; };
  })()`);
  for (const end = process.hrtime.bigint() + lifetime; process.hrtime.bigint() < end; ) outer(n);
}

// The depth of the stack tells which pair is running, in a way that does not depend on any name.
function descend(depth, n) {
  return depth ? descend(depth - 1, n) + 1 : (runPair(n), 0);
}

fs.writeSync(1, 'ready\n');
for (let n = 0; ; n++) {
  descend(n % 16, n);
  collect();
}
