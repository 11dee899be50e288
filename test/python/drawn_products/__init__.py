"""Drawn products and convolutions, compared with slow references.

    cd test/python && python -m drawn_products --seed 0 --count 1000 [--kind depthwise]

Small random shapes never reach a fast path, so `kinds` has a generator for each. A problem is a
value: paste one that fails into `NAMED` in test_drawn_products.py.
"""
