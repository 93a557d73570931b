// For each line of input, has the last pair of functions freed and parks in a new one, which gets the same addresses.
// Only outer_N calls inner_N. With `worker`, each pair has an isolate of its own, which takes the place of the last.
'use strict';
const fs = require('fs');
const vm = require('vm');
const { Worker, isMainThread, workerData } = require('worker_threads');

globalThis.park = (name) => {
  fs.writeSync(1, `ready ${name}\n`);
  fs.readSync(0, Buffer.alloc(1));
};

function runPair(n) {
  const name = String(n).padStart(6, '0');
  const source = `(function outer_${name}() { (function inner_${name}() { park('${name}'); })(); })()`;
  vm.runInThisContext(source, { filename: `/pair_${name}.js` });
}

function runWorker(n) {
  new Worker(__filename, { workerData: n }).on('exit', () => runWorker(n + 1));
}

if (!isMainThread) {
  runPair(workerData);
} else if (process.argv[2] === 'worker') {
  runWorker(0);
} else {
  for (let n = 0; ; n++) {
    runPair(n);
    gc();
    gc();
  }
}
