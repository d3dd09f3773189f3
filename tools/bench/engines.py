"""The peers. Each is a function of (benchmark, arguments, settings) that returns a `cell.Call`."""

import importlib
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass

from catalog import Benchmark
from cell import Call, Settings
from inputs import Array


@dataclass(frozen=True)
class Peer:
    """Named rather than imported, so that a process loads only the framework that it times."""

    module: str
    function: str
    package: str
    caches: bool = False  # whether it keeps compiled code on disk

    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.package) is not None

    def load(self) -> Callable[[Benchmark, list[Array], Settings], Call]:
        function: Callable[..., Call] = getattr(importlib.import_module(self.module), self.function)
        return function


#: These are unmat itself, so a speed is never relative to them.
OWN_ENGINES = ("unmat", "compiled", "one_thread", "jax", "direct")

PEERS = {
    "unmat": Peer("peers_torch", "compiled", "torch"),  # where there is no MLIR program
    "compiled": Peer("peers_torch", "compiled", "torch"),
    "one_thread": Peer("peers_torch", "one_thread", "torch"),
    "direct": Peer("peers_torch", "direct", "torch"),
    "jax": Peer("peers_xla", "streamed", "jax"),
    "handwritten": Peer("peers_native", "handwritten", "numpy"),
    "numpy": Peer("peers_native", "numpy_matmul", "numpy"),
    "eager": Peer("peers_torch", "eager", "torch"),
    "expert": Peer("peers_torch", "expert", "torch"),
    "onednn": Peer("peers_torch", "onednn_matmul", "torch"),
    "inductor": Peer("peers_torch", "inductor", "torch", caches=True),
    "keops": Peer("peers_keops", "keops", "pykeops", caches=True),
    "xla": Peer("peers_xla", "xla", "jax"),
}
