"""Clients that tell the bridge from the virtual rknpu. test_bridge.py runs them."""

import os
import sys

from driver_client import Product, call, card, heap_buffer, new_buffer, product


def bridged_lifetime():
    """Addresses are rocket's, and one is free again once nothing holds its buffer."""
    fd = card()

    def next_address():
        made = call(fd, "create", size=1)
        call(fd, "close", handle=made.handle)
        return made.dma

    buffer = new_buffer(fd)
    call(fd, "destroy", handle=buffer.handle)
    buffer.bytes[:2] = b"hi"
    assert buffer.dma and next_address() != buffer.dma
    buffer.bytes.close()
    assert next_address() == buffer.dma


def bridged_heap():
    fd = card()

    def imported():
        made = heap_buffer()
        made.dma = call(fd, "create", handle=call(fd, "import", fd=made.fd).handle).dma
        return made

    job = Product(imported, new_buffer(fd, flags=0x40B))
    job.sync()
    job.submit(fd)
    assert job.take()
    call(fd, "import", "EINVAL", fd=os.memfd_create("stranger"))
    early = heap_buffer()
    call(fd, "action", code=25, value=1)
    call(fd, "import", "EINVAL", fd=early.fd)


def bridged_hang():
    fd = card()
    job = product(fd)
    job.set(0x1070, 0xF0000000)
    job.sync()
    job.submit(fd, error="ETIMEDOUT")
    job.set(0x1070, job.a.dma)
    job.sync()
    job.submit(fd)
    assert job.take()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
