"""Every workaround for another library, and every use of its private API.

Each states the library version that would make it unnecessary.
"""
