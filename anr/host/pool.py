"""A pool: many mono streams at the model's own rate that advance together, a hop at a time."""

import heapq

import numpy as np
from numpy.typing import NDArray

from anr import native
from anr.backends.slots import Slots
from anr.errors import OutOfMemoryError, UsageError
from anr.native import Floats, ffi, lib
from anr.processing.options import StreamOptions, whole_number
from anr.resource import Resource


class Pool(Resource):
    """Streams join and leave at any hop, and one `step` serves all that have audio.

    Get one from `Denoiser.pool`. Its arrays are the back end's own buffers, so write into them in
    place, and copy what must outlast the next step. DeepFilterNet3's hop is 480 samples at 48 kHz.
    """

    def __init__(self, slots: Slots, owner: object = None) -> None:
        super().__init__()
        self._slots = self._cleanup.enter_context(slots)
        self._owner = owner  # Keeps the denoiser from being collected under its pool.
        self._input, self._output = slots.buffers.input[0], slots.buffers.output[0]
        self._jobs, self._reports = slots.buffers.jobs[0], slots.buffers.reports[0, :, 0]
        self._active = np.zeros(self.capacity, bool)
        self._invalid = np.zeros(self.capacity, bool)
        self._taken = np.zeros(self.capacity, bool)
        self._free = list(range(self.capacity))  # A heap: low slots first keep the work compact.
        # The native signal paths of the streams that need one. It is made for the first of them.
        self._paths: native.Pointer = None

    @property
    def capacity(self) -> int:
        return self._slots.shape.capacity

    @property
    def latency(self) -> int:
        """The number of samples by which a slot's output trails its input."""
        return self._slots.delay

    @property
    def input(self) -> Floats:
        """`(capacity, hop)`: the next hop of each slot."""
        return self._input  # type: ignore[no-any-return]

    @property
    def active(self) -> NDArray[np.bool_]:
        """`(capacity,)`: which slots have a hop in `input`. A step does not clear it."""
        return self._active

    @property
    def output(self) -> Floats:
        """`(capacity, hop)`: what the last step made, and zeros for each slot that did not run."""
        return self._output  # type: ignore[no-any-return]

    @property
    def invalid(self) -> NDArray[np.bool_]:
        """`(capacity,)`: the slots that the last step left as they were, for a bad sample."""
        return self._invalid

    @property
    def local_snr_db(self) -> Floats:
        """`(capacity,)`: the SNR that the model heard, for the slots that the last step ran."""
        return self._reports["lsnr"]

    def open(
        self,
        atten_limit_db: float | None = None,
        post_filter: bool | float = False,
        *,
        keep_quiet_speech: bool = False,
        safeguards: bool = True,
    ) -> int:
        """Start a stream and return its slot. The options are those of `Denoiser.stream`."""
        options = StreamOptions(atten_limit_db, post_filter, False, keep_quiet_speech, safeguards)
        options.check_post_filter(self._slots.has_post_filter)
        with self._in_use():
            if not self._free:
                raise UsageError(f"the pool is full: all its {self.capacity} slots are open")
            if keep_quiet_speech:
                self._add_path(self._free[0], options)
            slot = heapq.heappop(self._free)
            self._jobs[slot] = (0, True, safeguards, options.dry, options.post_filter_strength)
            self._taken[slot] = True
        return slot

    def set_atten_limit_db(self, slot: int, atten_limit_db: float | None) -> None:
        """Change a stream's limit from its next hop on."""
        with self._in_use():
            self._jobs["dry"][self._checked(slot)] = StreamOptions(atten_limit_db).dry

    def reset(self, slot: int) -> None:
        """Forget a stream's audio and keep its settings."""
        with self._in_use():
            self._jobs["fresh"][self._checked(slot)] = True

    def step(self) -> None:
        """Advance every open, active slot by one hop. The others keep their state."""
        with self._in_use():
            running = self._active & self._taken
            self._jobs["hops"] = running
            if self._paths is None:
                self._slots.run()
            elif lib.shim_pool_step(self._paths) != lib.SHIM_OK:
                raise self._slots.failure()
            np.logical_and(self._reports["invalid"], running, out=self._invalid)
            self._jobs["fresh"] &= ~running | self._invalid

    def close(self, slot: int | None = None) -> None:
        """End the stream in a slot or, with no slot, free the whole pool."""
        if slot is None:
            super().close()
            return
        with self._in_use():
            slot = self._checked(slot)
            self._taken[slot] = self._active[slot] = False
            if self._paths is not None:
                lib.shim_pool_remove_path(self._paths, slot)
            heapq.heappush(self._free, slot)

    def _add_path(self, slot: int, options: StreamOptions) -> None:
        if self._paths is None:
            paths = lib.shim_pool_create(self._slots.handle, self._slots.shape.threads)
            self._cleanup.callback(lib.shim_pool_destroy, native.created(paths))
            self._paths = paths
        switches = ffi.new("shim_path_options *", options.switches)
        if lib.shim_pool_add_path(self._paths, slot, switches) != lib.SHIM_OK:
            raise OutOfMemoryError("not enough memory for another stream with keep_quiet_speech")

    def _checked(self, slot: int) -> int:
        slot = whole_number("slot", slot, 0, self.capacity - 1)
        if not self._taken[slot]:
            raise UsageError(f"slot {slot} is not open")
        return slot
