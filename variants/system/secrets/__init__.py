"""Keep secrets out of what is stored and shown, and away from a pull request's code.

`forms.py` recognises a secret by its name or its shape, and `harmless.py` says which variables are known to hold none.
`masking.py` hides the values of all other variables in text, and `withholding.py` takes those variables out of the
environment.
"""
