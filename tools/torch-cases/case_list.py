"""Shared by the files of programs in the format of field.py."""

from field import Case


class Cases(dict):
    """Programs by name. Calling it gives a decorator that adds one."""

    def __call__(self, large, grad=False):
        def register(make):
            self[make.__name__] = Case(make, large, grad)
            return make

        return register
