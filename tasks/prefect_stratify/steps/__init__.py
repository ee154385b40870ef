"""The five steps, in the order that data flows: load, bin, split, validate, persist.

Each is a plain function. A step imports from earlier steps, never from later ones.
"""
