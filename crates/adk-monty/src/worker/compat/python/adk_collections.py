"""More of `collections`. Every dict here has the methods of an `OrderedDict`."""

OrderedDict = dict
