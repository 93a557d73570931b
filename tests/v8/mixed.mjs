// Parks under an ES module, a class's initializer and WebAssembly. Prints its stack like parked.js.
import { readSync, writeSync } from 'node:fs';

// (module (import "js" "back" (func)) (func (export "enter") call 0))
const bytes = Buffer.from('0061736d01000000010401600000020b01026a73046261636b00000302010007090105656e74657200010a0601040010000b', 'hex');

function park() {
  writeSync(1, 'ready []\n'), readSync(0, Buffer.alloc(1));
}

class Holder {
  field = new WebAssembly.Instance(new WebAssembly.Module(bytes), { js: { back: park } }).exports.enter();
}

new Holder();
