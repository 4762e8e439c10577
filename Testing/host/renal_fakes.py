"""Fakes that only VBFactorAnalysis needs. Mark a widget with `widgets.fake`; provide modules in `install`."""


def install(host):
    """Called once, when the rest of the host is in place."""
