"""Find kernels (`Catalog`), and read what they say of themselves (`Header`) into a `Kernel`."""

from gemmlab.catalog.header import Header
from gemmlab.catalog.index import Catalog
from gemmlab.catalog.kernel import Kernel, Task, read_kernel

__all__ = ["Catalog", "Header", "Kernel", "Task", "read_kernel"]
