from .fixture import host

__all__ = ["host"]
