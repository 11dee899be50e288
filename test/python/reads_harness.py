"""Modules made from source, whose state a test can change."""

import argparse
import array
import collections
import contextlib
import contextvars
import copy
import dataclasses
import enum
import functools
import importlib
import operator
import os
import random
import sys
import threading
import types
import weakref

import numpy as np

import tazza as tz

X = np.array([1.0, 2.0, 3.0])
IMPORTS = (argparse, array, collections, contextlib, contextvars, copy, dataclasses, enum)
IMPORTS += (functools, importlib, operator, os, random, sys, threading, types, weakref)


def define_module(monkeypatch, source):
    """Runs source as the module `settings`, and returns that."""
    module = types.ModuleType("settings")
    monkeypatch.setitem(sys.modules, "settings", module)
    vars(module).update({library.__name__: library for library in IMPORTS})
    vars(module).update(np=np, tz=tz, monkeypatch=monkeypatch, Box=Box, traces=[])
    exec(source, vars(module))
    return module


class Box:
    def __init__(self, **fields):
        vars(self).update(fields)


def block(header, *lines):
    return "\n".join([f"{header}:", *(f"    {line}" for line in lines), ""])
