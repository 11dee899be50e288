"""Turns a Python function into a program, by calling it on proxies.

The modules form three layers, each of which uses only those before it:

- Values: `sizes`, `attributes`, `graph`, `primitives`, `broadcasting`, `operands`, `options`,
  `positions` and `indexing` build IR from immutable `Value`s and `Size`s. Ops are written in these
  terms. `blame` and `advice` word their errors.
- Proxies: `proxy`, `scalars`, `variable` and `array` are what the user's code holds. They act like
  Python's numbers and NumPy's arrays, and reach the ops through NumPy's own dispatch.
- `arguments` and `trace` wrap the arguments, make the call and unwrap the results. `derivatives`
  does the same for a call that is differentiated.
"""
