// Checks the same files again and again, as a build server would: node keep_compiling.js TYPESCRIPT SECONDS FILE...
'use strict';
const [library, seconds, ...files] = process.argv.slice(2);
const ts = require(library);
const lib = ['lib.esnext.d.ts', 'lib.dom.d.ts', 'lib.webworker.d.ts'];
for (const end = Date.now() + 1000 * seconds; Date.now() < end; )
  ts.getPreEmitDiagnostics(ts.createProgram(files, { noEmit: true, strict: true, allowJs: true, checkJs: true, lib }));
