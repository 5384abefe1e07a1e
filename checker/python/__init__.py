"""All that looks inside Python objects, so that a thread can be learned alone.

That is sound on two conditions, and this package refuses a scenario, or merges less, wherever it
cannot show them:

1. A thread depends on nothing but its replies. `reach` finds what each thread can get at, `watch`
   shows that none of it changes, and `lookout` that no call leads outside. `isolation` joins them.
2. Two suspended threads with one key behave alike. `fingerprint` makes the key, from the `parts`
   of a closed list of types.
"""
