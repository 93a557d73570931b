// Parks in a stack of every tier, and prints that stack as V8 itself sees it. Each line on stdin moves it on.
// Needs --allow-natives-syntax and --expose-gc. With the argument "worker" it all happens in a worker.
'use strict';
const fs = require('fs');
const vm = require('vm');
const { Worker, isMainThread } = require('worker_threads');

let parking = false;
Error.stackTraceLimit = Infinity;

function report() {
  const before = Error.prepareStackTrace;
  Error.prepareStackTrace = (_, sites) => sites;
  const sites = new Error().stack.slice(1).filter((site) => site.getLineNumber() && !site.isAsync());
  Error.prepareStackTrace = before;
  const frames = sites.map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
  fs.writeSync(1, `ready ${JSON.stringify(frames)}\n`);
}

function park() {
  if (!parking) return 0;
  for (const change of [() => {}, gc, deoptimize, gc]) {
    change();
    report(), fs.readSync(0, Buffer.alloc(1));
  }
  process.reallyExit(0);
}
%NeverOptimizeFunction(park);

function deoptimize() {
  %DeoptimizeFunction(optimized);
  %DeoptimizeFunction(midTier);
}

function inlinedTwice(x) {
  return x +
    park();
}
function inlinedOnce(x) {
  return inlinedTwice(x + 1) + 1;
}
function optimized(x) {
  const y = x * 2;
  return inlinedOnce(y) + 1;
}

function notInlined(x) {
  return optimized(x) + 1;
}
%NeverOptimizeFunction(notInlined);

function inlinedInMidTier(x) {
  return x > 1000 ? 0 :
    notInlined(x) + 1;
}
function midTier(x) {
  return inlinedInMidTier(x) + 1;
}

// So many locals that its bytecode needs wide operands, and its scope a table of names.
const locals = Array.from({ length: 300 }, (_, i) => `v${i}`);
const baseline = vm.runInThisContext(
  `(function baseline(next) {\r\n${locals.map((name) => `let ${name} = next.length, w${name} = ${name};\r\n`).join('')}` +
    `const all = () => [${locals}];\rreturn next(1) +\n all().length;\n})`,
  { filename: '/generated/baseline.js', lineOffset: 100 },
);

// Two bytes a character, with a separator that only JS takes for the end of a line.
const größe𝒳 = vm.runInThisContext('// \u2028\n(function größe𝒳(next) {\n return next();\n})', { filename: 'größe.js' });

class Shape {
  constructor() {
    this.sides = größe𝒳(() => baseline(midTier));
  }

  static get square() {
    return new Shape();
  }
}

function* generate() {
  yield Shape.square;
}

const table = {};
table.inferred = function () {
  return [...generate()];
};

function throughCpp() {
  return JSON.parse('1', function revive() {
    return [2, 1].sort(function compare() {
      return table.inferred().length;
    });
  });
}

async function main() {
  const hot = [optimized, inlinedOnce, inlinedTwice, midTier, inlinedInMidTier];
  for (const f of hot) %PrepareFunctionForOptimization(f);
  for (let i = 0; i < 3; i++) midTier(i);
  %OptimizeFunctionOnNextCall(optimized);
  if (parseInt(process.versions.node) >= 24) %OptimizeMaglevOnNextCall(midTier);
  else %OptimizeFunctionOnNextCall(midTier);
  baseline(midTier);
  %CompileBaseline(baseline);
  await null;
  parking = true;
  throughCpp();
}

if (isMainThread && process.argv[2] === 'worker') new Worker(__filename);
else setImmediate(main);
