"""V8's names for the events that matter here. `export` writes the same ones."""

GC = "disabled-by-default-v8.gc"
COMPILE = "disabled-by-default-v8.compile"
TURBOFAN = "disabled-by-default-v8.turbofan"
# Each category, and what is missing without it.
CATEGORIES = {"v8": "GC pauses", GC: "safepoints and waits", COMPILE: "compile jobs"}
RECORD = f"node --trace-event-categories {','.join(CATEGORIES)} app.js"
RECORD_LOG = "node --trace-gc --trace-opt --trace-deopt app.js > app.log"

PAUSES = {"MinorGC": "minor", "MajorGC": "major"}
WAITS = {"V8.GC_BACKGROUND_SAFEPOINT": "safepoint", "V8.GC_BACKGROUND_UNPARK": "unpark"}
MAIN_WAITS = {"V8.GC_SAFEPOINT": "safepoint", "V8.GC_UNPARK": "unpark"}
JOBS = {"V8.MaglevBackground": "maglev", "V8.OptimizeBackground": "turbofan"}
PREPARES = {"V8.MaglevConcurrentPrepare": "maglev", "V8.OptimizeConcurrentPrepare": "turbofan"}
FINALIZES = {"V8.MaglevConcurrentFinalize": "maglev", "V8.OptimizeConcurrentFinalize": "turbofan"}
TIME_TO_SAFEPOINT = "V8.GC_TIME_TO_SAFEPOINT"
TIME_TO_GLOBAL_SAFEPOINT = "V8.GC_TIME_TO_GLOBAL_SAFEPOINT"
# An isolate serves the interrupt that asks it to stop for a global safepoint.
GLOBAL_INTERRUPT = "V8.GlobalSafepoint"
DEOPTIMIZE = "V8.DeoptimizeCode"
CONCURRENT_MARKING = "V8.GC_MC_BACKGROUND_MARKING"
# A background thread sleeps until main has collected.
AWAIT_COLLECTION = "V8.GC_BACKGROUND_COLLECTION"
HTTP_REQUESTS = {"http.server.request": "server", "http.client.request": "client"}
# The last thing that a collection does while the world is stopped.
EPILOGUE = "V8.GC_HEAP_EPILOGUE_SAFEPOINT"
REQUEST = "V8.GC.TimeToCollectionOnBackground"
PHASE_PREFIXES = ("V8.Maglev.", "V8.TF", "V8.MaglevDestructBackground")

# The category of the emulator's own events in a file that `export` wrote.
EMBEDDED = "safepoint.event"
