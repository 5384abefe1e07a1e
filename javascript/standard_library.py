"""The standard library's constants, and the names in it that a script must not find missing.

Reaching a name that is listed as unsupported refuses the run.
"""

import math
import sys

from ..jit.js import maths

ERRORS = ("Error", "TypeError", "RangeError", "ReferenceError", "SyntaxError")

# The bits of %GetOptimizationStatus, lowest first, as in Node 20 to 24.
STATUS = {
    name: 1 << bit
    for bit, name in enumerate(
        """
        kIsFunction kNeverOptimize kAlwaysOptimize kMaybeDeopted kOptimized kMaglevved kTurboFanned
        kInterpreted kMarkedForOptimization kMarkedForConcurrentOptimization kOptimizingConcurrently
        kIsExecuting kTopmostFrameIsTurboFanned kLiteMode kMarkedForDeoptimization kBaseline
        kTopmostFrameIsInterpreted kTopmostFrameIsBaseline kIsLazy kTopmostFrameIsMaglev
        kOptimizeOnNextCallOptimizesToMaglev kOptimizeMaglevOptimizesToTurbofan
        kMarkedForMaglevOptimization kMarkedForConcurrentMaglevOptimization
        """.split()  # noqa: SIM905
    )
}

CONSTANTS: dict[str, dict[str, float]] = {
    "Math": maths.CONSTANTS,
    "V8OptimizationStatus": {**STATUS},
    "Number": {
        "EPSILON": sys.float_info.epsilon,
        "MAX_SAFE_INTEGER": 2.0**53 - 1,
        "MIN_SAFE_INTEGER": 1 - 2.0**53,
        "MAX_VALUE": sys.float_info.max,
        "MIN_VALUE": 5e-324,
        "NaN": math.nan,
        "NEGATIVE_INFINITY": -math.inf,
        "POSITIVE_INFINITY": math.inf,
    },
}

_UNSUPPORTED = {
    "": """
        AggregateError ArrayBuffer AsyncDisposableStack Atomics BigInt BigInt64Array BigUint64Array
        DataView Date DisposableStack EvalError FinalizationRegistry Float16Array Float32Array
        Float64Array Int16Array Int32Array Int8Array Intl Iterator JSON Map Promise Proxy Reflect
        RegExp Set SharedArrayBuffer SuppressedError Symbol Temporal URIError Uint16Array
        Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet WebAssembly decodeURI
        decodeURIComponent encodeURI encodeURIComponent escape eval unescape __proto__
        Buffer TextDecoder TextEncoder URL atob btoa clearInterval clearTimeout exports fetch global
        module performance process queueMicrotask require setImmediate setInterval setTimeout
        structuredClone Realm Worker d8 load read readline write
        externalizeString isOneByteString
        assertContains assertEarlyError assertMatches assertPromiseResult assertPropertiesEqual
        assertThrowsAsync assertToStringEquals
        """,
    "Object": "fromEntries getOwnPropertyDescriptors getOwnPropertySymbols groupBy",
    "Object.prototype": "toLocaleString",
    "Function.prototype": "arguments caller",
    "Array": "from fromAsync of",
    "Array.prototype": """
        at copyWithin entries findLast findLastIndex flat flatMap keys
        toLocaleString toReversed toSorted toSpliced values with
        """,
    "String": "fromCodePoint raw",
    "String.prototype": """
        anchor at big blink bold codePointAt fixed fontcolor fontsize isWellFormed italics
        lastIndexOf length link localeCompare match matchAll normalize replace replaceAll search
        small strike sub substr sup toLocaleLowerCase toLocaleUpperCase toWellFormed trimEnd
        trimLeft trimRight trimStart
        """,
    "Number": "parseFloat parseInt",
    "Number.prototype": "toExponential toLocaleString toPrecision",
    "Math": """
        acos acosh asin asinh atan atan2 atanh cbrt cos cosh exp expm1 f16round hypot log log10
        log1p log2 random sin sinh sumPrecise tan tanh
        """,
    "Error": "captureStackTrace isError prepareStackTrace stackTraceLimit",
    "console": """
        assert clear count countReset debug dir dirxml error group groupCollapsed groupEnd info
        profile profileEnd table time timeEnd timeLog timeStamp trace warn
        """,
}
UNSUPPORTED = {path: frozenset(names.split()) for path, names in _UNSUPPORTED.items()}
UNSUPPORTED_NAMES = frozenset[str]().union(*(names for path, names in UNSUPPORTED.items() if path))
