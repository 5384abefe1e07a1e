// Runs the addon in the main thread, and with a shared heap in a Worker too.
const { Worker, isMainThread, parentPort } = require('node:worker_threads');

const run = require(process.env.ADDON);

if (!isMainThread) {
  parentPort.postMessage('started');
  run();
} else if (process.execArgv.includes('--harmony-struct')) {
  new Worker(__filename).on('message', run);
} else {
  run();
}
