import numpy as np
import pytest

import anr
from tests.support import backends
from tests.support.signals import EQUAL_DB, snr, speech_like


@pytest.mark.parametrize("backend", backends.FAST)
@pytest.mark.parametrize("capacity", [5, 70])
def test_each_stream_is_as_if_alone_while_others_join_idle_leave_and_send_nan(
    denoisers, backend, capacity
):
    denoiser, rng = denoisers(backend), np.random.default_rng(capacity)
    hops = speech_like(2).reshape(-1, 480) / 4  # Quiet enough to be raised, not to be erased.
    open_streams, ended = {}, []
    with denoiser.pool(capacity) as pool:
        for _ in range(60):
            for slot in [slot for slot in open_streams if rng.random() < 0.03]:
                pool.close(slot)
                ended.append(open_streams.pop(slot))
            for _ in range(rng.binomial(capacity - len(open_streams), 0.3)):
                options = {
                    "atten_limit_db": rng.choice([None, 6, 20]),
                    "keep_quiet_speech": rng.random() < 0.5,
                }
                open_streams[pool.open(**options)] = (options, rng.integers(100), [])
            spoilt = np.zeros(capacity, bool)
            for slot, (_, first, heard) in open_streams.items():
                pool.input[slot] = hops[first + len(heard)]
                pool.active[slot] = rng.random() < 0.8
                if rng.random() < 0.1:
                    pool.input[slot, rng.integers(480)] = rng.choice([np.nan, np.inf, 1e30])
                    spoilt[slot] = pool.active[slot]
            pool.step()
            np.testing.assert_array_equal(pool.invalid, spoilt)
            ran = pool.active & ~spoilt
            assert not pool.output[~ran].any()
            for slot in np.flatnonzero(ran):
                open_streams[slot][2].append(pool.output[slot].copy())

    long_enough = [s for s in [*ended, *open_streams.values()] if len(s[2]) > 20]
    assert len(long_enough) >= 2
    for options, first, heard in long_enough[:: capacity // 5]:
        with denoiser.stream(block_size=480, **options) as stream:
            expected = stream.process(hops[first : first + len(heard)].ravel())
            assert snr(expected, np.concatenate(heard)) >= EQUAL_DB[backend]


@pytest.mark.parametrize("keep_quiet_speech", [False, True])
def test_limit_and_reset_of_one_slot(denoisers, keep_quiet_speech):
    hops = speech_like(0.2).reshape(-1, 480)

    def run():
        output = []
        for hop in hops:
            pool.input[slot] = hop
            pool.step()
            output.append(pool.output[slot].copy())
        return np.concatenate(output)[pool.latency :]

    with denoisers("cpu").pool(2) as pool:
        slot = pool.open(keep_quiet_speech=keep_quiet_speech)
        pool.active[slot] = True
        first = run()
        pool.reset(slot)
        np.testing.assert_array_equal(run(), first)
        pool.reset(slot)
        pool.set_atten_limit_db(slot, 0)
        assert snr(hops.ravel()[: -pool.latency], run()) >= 100


def test_misuse_is_refused(denoisers):
    with pytest.raises(anr.UsageError, match="capacity"):
        denoisers("cpu").pool(0)
    pool = denoisers("cpu").pool(1)
    slot = pool.open()
    with pytest.raises(anr.UsageError, match="full"):
        pool.open()
    pool.close(slot)
    with pytest.raises(anr.UsageError, match="not open"):
        pool.close(slot)
    with pytest.raises(anr.UsageError, match="slot"):
        pool.close(-1)
    pool.close()
    with pytest.raises(anr.UsageError, match="closed"):
        pool.step()


@pytest.mark.parametrize("backend", backends.FAST)
def test_the_arrays_stay_safe_to_touch_after_closing(backend):
    with anr.Denoiser(backend=backend) as denoiser:
        output = denoiser.pool(64).output
    output[:] = 1
    assert output.sum() == 64 * 480
