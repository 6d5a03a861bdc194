"""The part of the CPython REPL that runs inside the sandbox.

A snippet can change all of this, so the host trusts nothing that it says.

Stored sessions name the functions of `rebuild`. Everything else may change freely.
"""
