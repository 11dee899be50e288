"""Turns a Python function into a program, by calling it on proxies.

`proxy`, `scalars`, `variable` and `array` are what the user's code holds. They act like Python's
numbers and NumPy's arrays, and reach the ops through NumPy's own dispatch. `arguments` and `trace`
wrap the arguments, make the call and unwrap the results. `updates` and `sharing` follow what it
writes to those arguments.
"""
