"""The plain TensorRT engines that tools/measure-peers compares anr with.

They have a kernel for each product, which the back end avoids for one stream by fusing layers.
"""

import os
import tempfile
from contextlib import contextmanager
from unittest import mock

from anr.backends.base import BackendOptions
from anr.backends.slots import SlotShape
from anr.backends.tensorrt import TensorRTBackend, build_process
from anr.backends.tensorrt.hop_slots import HopSlots
from anr.backends.tensorrt.sections import BatchShape

_TURN_FUSION_OFF = """from unittest import mock
mock.patch("anr.backends.tensorrt.lowering._MOST_FUSED_HOPS", 0).start()
"""


class PlainSlots(HopSlots):
    def run_without_graph(self, parity):
        """Launch a hop kernel by kernel, and wait for it."""
        with self.device.current():
            self._run_with_copies(0, parity, self._chunks[parity])
            self._streams[0].synchronize()

    def _bind_chunks(self, *arguments):
        self._chunks = super()._bind_chunks(*arguments)
        return self._chunks


@contextmanager
def building_plain_engines():
    """Engines that are built meanwhile go to a cache of their own, so anr never loads them."""
    with (
        tempfile.TemporaryDirectory() as cache,
        mock.patch.dict(os.environ, ANR_CACHE_DIR=cache),
        mock.patch.object(build_process, "PROGRAM", _TURN_FUSION_OFF + build_process.PROGRAM),
    ):
        yield


@contextmanager
def plain_slots(model):
    """Slots for one stream."""
    with (
        building_plain_engines(),
        TensorRTBackend(model, BackendOptions()) as backend,
        PlainSlots(backend, SlotShape(1), BatchShape(1)) as slots,
    ):
        yield slots
