"""Errors, dtypes, trees and settings, which every other layer uses."""
