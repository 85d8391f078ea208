"""One module for each command, with `add_arguments(parser)` and `run(**arguments)`.

Arguments go to the library under the same names. Help imports these modules, so they load NumPy
and the library only inside `run`, which may return an exit status.
"""
