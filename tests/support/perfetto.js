// node perfetto.js ENGINE_FOLDER TRACE SQL: loads a trace in Perfetto's own importer, as its page
// does, and prints the text that the query gives. The engine expects to be a web worker, and speaks
// the protocol buffers of Perfetto's trace_processor.proto.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [folder, trace, sql] = process.argv.slice(2);
const APPEND = 1, FINALIZE = 2, QUERY = 3;

const varint = (n) => (n < 128 ? [n] : [(n % 128) + 128, ...varint(Math.floor(n / 128))]);
const field = (number, bytes) =>
  Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(bytes.length)]), bytes]);

// The bytes of each field that a path of numbers leads to. No reply has fields of a fixed size.
function find(bytes, [wanted, ...deeper]) {
  const found = [];
  let at = 0;
  const next = () => (bytes[at] < 128 ? bytes[at++] : bytes[at++] - 128 + 128 * next());
  while (at < bytes.length) {
    const tag = next(), size = next();
    if (tag % 8 !== 2) continue;
    const inner = bytes.subarray(at, (at += size));
    if (tag >> 3 === wanted) found.push(...(deeper.length ? find(inner, deeper) : [inner]));
  }
  return found;
}

let replies = [];
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };

function call(method, payload, resultField, errorField) {
  replies = [];
  const request = field(1, Buffer.concat([Buffer.from([2 * 8, method]), payload]));
  port.onmessage({ data: new Uint8Array(request) });
  const reply = Buffer.concat(replies);
  const error = find(reply, [1, resultField, errorField]).join("");
  if (error) throw new Error(error);
  return reply;
}

// It asks for one file, its WebAssembly, which is read from the folder.
class XMLHttpRequest {
  open(_, name) { this.response = fs.readFileSync(path.join(folder, name)); }
  send() {}
}

const worker = vm.createContext({
  console, performance, setTimeout, crypto, URL, TextDecoder, Uint8Array, XMLHttpRequest,
  WorkerGlobalScope: {},
  location: { href: "worker" },
});
vm.runInContext("self = globalThis", worker);
vm.runInContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);
worker.onmessage({ data: port });

// The engine has started once its promises have settled.
setImmediate(() => {
  call(APPEND, field(101, fs.readFileSync(trace)), 201, 2);
  call(FINALIZE, Buffer.alloc(0), 212, 1);
  const reply = call(QUERY, field(103, field(1, Buffer.from(sql))), 203, 2);
  console.log(find(reply, [1, 203, 3, 5]).join("").replaceAll("\0", ""));
});
