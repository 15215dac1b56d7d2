class Unchecked(Exception):
    """This program cannot tell whether some part of a receipt is right; the message says why."""
