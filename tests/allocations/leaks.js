// Leaks 40 MB of Buffers, and lets another 40 MB be collected. Run with --expose-gc.
const kept = [];

function leakBuffers() {
  for (let i = 0; i < 400; i++) kept.push(Buffer.alloc(100000));
}

function tidy() {
  for (let i = 0; i < 400; i++) Buffer.alloc(100000);
}

leakBuffers();
tidy();
setTimeout(() => {
  gc();
  gc();
  // A normal end would tear the heap down, and so free the leak.
  process.exit(kept.length === 400 ? 0 : 1);
});
