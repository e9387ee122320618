"""Placement and fail-over, with faults injected into CPU pools and into a fake CUDA driver."""

import json
import threading
from contextlib import ExitStack

import numpy as np
import pytest

import anr
from anr.backends.slots import Slots, SlotShape
from anr.native import ffi, lib
from anr.serve import placement
from anr.serve.client import RemoteStream
from anr.serve.devices import DevicePool, open_pools
from tests.support.fake_gpu import FakeGpu
from tests.support.server import PATIENCE, ask, goodbye, running, wait_until
from tests.support.signals import EQUAL_DB, snr, speech_like


class BreakableSlots(Slots):
    """Once `broken` is set, a step leaves rubbish and fails."""

    def __init__(self, inner):
        super().__init__(inner.shape, inner.delay, inner.sample_rate, inner.hop)
        self._cleanup.enter_context(inner)
        self.broken = broken = threading.Event()
        buffers = self.buffers

        def run(_bank):
            if broken.is_set():
                buffers.output[:] = np.nan
                return lib.SHIM_FAILED
            inner.buffers.memory[:] = buffers.memory
            inner.run()
            buffers.output[:] = inner.buffers.output
            return lib.SHIM_OK

        self._callback = ffi.callback("shim_status(int32_t)", run, lib.SHIM_FAILED)
        self._attach(lib.shim_callback_slots_create(buffers.view, self._callback))

    def prepare_swap(self, backend):
        raise TypeError("not needed")


@pytest.fixture
def pool(denoisers):
    def make(name, capacity, **fields):
        slots = BreakableSlots(denoisers("cpu")._open_slots(SlotShape(capacity)))
        return DevicePool(name, slots, "", **fields)

    return make


def test_streams_go_where_there_is_most_room(pool):
    pools = pool("small", 2), pool("large", 4, free_memory=1), pool("cpu", 8, spare=True)
    with running(*pools) as server, ExitStack() as calls:
        seen = []
        for _ in range(6):
            calls.enter_context(server.socket())
            seen.append(server.loads())
        assert seen == [[0, 1, 0], [1, 1, 0], [1, 2, 0], [1, 3, 0], [2, 3, 0], [2, 4, 0]]
        with pytest.raises(anr.Error, match="limit of 6 streams"):
            RemoteStream(server.url)


def test_a_stream_outlives_two_pools_and_its_neighbour_hears_nothing(pool, denoisers, caplog):
    pools = pool("first", 4, free_memory=1), pool("second", 4), pool("cpu", 4, spare=True)
    parts = np.split(speech_like(3.3, 48000), [4000, 52800 + 4000, 2 * 52800 + 4000])[1:]
    parts = [part[:48000] for part in parts]
    with (
        running(*pools) as server,
        RemoteStream(server.url, block_size=480, timeout=PATIENCE) as moved,
        RemoteStream(server.url, block_size=480, timeout=PATIENCE) as neighbour,
    ):
        got, heard = [moved.process(parts[0])], [neighbour.process(parts[0])]
        pools[0].slots.broken.set()
        got.append(moved.process(parts[1]))
        heard.append(neighbour.process(parts[1]))
        assert server.loads() == [0, 2, 0]
        pools[1].slots.broken.set()
        got.append(moved.process(parts[2]))
        assert server.loads() == [0, 0, 2]
        assert [server.metric("anr_pool_up", pool=p.name) for p in pools] == [0, 0, 1]
        assert json.loads(server.get("/healthz")[1])["status"] == "degraded"
    assert "first failed and is out of service" in caplog.text

    stream = denoisers("cpu").stream(block_size=480)
    assert snr(stream.process(np.concatenate(parts[:2])), np.concatenate(heard)) > EQUAL_DB["cpu"]
    for before, after, part in zip(got, got[1:], parts[1:], strict=False):
        stream.reset()
        fade_in = np.clip((np.arange(len(part)) - stream.latency + 1) / 120, 0, 1)
        assert snr((stream.process(part) * fade_in)[120:], after[120:]) > EQUAL_DB["cpu"]
        assert abs(before[-1]) > 1e-4, "a pool must fail in mid-word for the fade to show"
        assert abs(after[0] - before[-1]) < abs(before[-1]) / 100


def test_streams_with_nowhere_to_go_are_told_and_the_last_pool_ends_the_server(pool):
    pools = pool("gpu", 4), pool("cpu", 1, spare=True)
    with running(*pools) as server, server.socket() as kept, server.socket() as stranded:
        pools[0].slots.broken.set()
        assert ask(kept, bytes(640)) == bytes(640)
        code, reason = goodbye(stranded)
        assert code == 1013
        assert "no room" in reason
        wait_until(lambda: pools[0].slots.closed)
        assert server.metric("anr_max_streams") == 1

        pools[1].slots.broken.set()
        kept.send(bytes(640))
        assert goodbye(kept)[0] == 1013
        server.ended.result(PATIENCE)
        with pytest.raises(anr.BackendError, match="the last pool has failed"):
            server.server.raise_failure()


@pytest.mark.parametrize("fault", ["lost", "hung"])
def test_calls_move_to_the_cpu_when_the_driver_fails(monkeypatch, fault):
    gpu = FakeGpu(monkeypatch)
    monkeypatch.setattr(placement, "PATIENCE_SECONDS", 1)
    speech = speech_like(0.3, 16000)
    with running(*open_pools(None, "cuda", "0,0", "fp32", 1, 8)) as server:
        with RemoteStream(server.url, 16000, 2, timeout=PATIENCE) as remote:
            assert not remote.process(
                np.stack([speech, speech], 1)
            ).any()  # Its kernels do nothing.
            assert server.loads() == [1, 1, 0]
            gpu.lose() if fault == "lost" else setattr(gpu, "hung", True)
            assert remote.process(np.stack([speech, speech], 1)).any()
            assert server.loads() == [0, 0, 2]
        gpu.hung = False
        wait_until(lambda: not gpu.held)


def test_a_gpu_gets_the_pool_that_its_memory_allows_and_a_missing_one_is_passed_over(
    monkeypatch, caplog
):
    FakeGpu(monkeypatch).free_memory = 64 << 20
    card, spare = open_pools(None, "auto", "0,1", "fp32", 1, None)
    with card.owner, spare.owner:
        assert (card.name, spare.name, spare.spare) == ("gpu0", "cpu", True)
        assert 64 <= card.slots.shape.capacity < 4096
    assert "gpu0 has room for only" in caplog.text
    assert "there is no GPU 1" in caplog.text
