from Testing.host.fixture import host

__all__ = ["host"]
