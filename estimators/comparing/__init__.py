"""How sources compare on what they share.

On a context: `weights` finds the `consensus`, against which a record has an `agreement` or one of
the `ranks`, and for which a histogram is `adjusted`. On rare ids: `lockstep`.
"""
