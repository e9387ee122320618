"""Keeps a worker's calls moving: one task that wakes when a pool has answered any of them."""

import asyncio
from typing import Protocol

from anr.native import lib
from anr.serve.exchange import Exchange
from anr.serve.settings import Limits
from anr.serve.tally import Tally


class Busy(Protocol):
    def is_ready(self) -> bool:
        """Whether the message in hand is done. It does not wait."""

    async def advance(self) -> None:
        """Answer that message and start on the next. It never suspends."""


class Scheduler:
    """Each call moves by one message a round, so none can hold up the others."""

    def __init__(
        self, exchange: Exchange, wakeup: int, limits: Limits, has_post_filter: bool
    ) -> None:
        self.exchange, self.limits, self.has_post_filter = exchange, limits, has_post_filter
        self.tally = Tally()
        self.busy: set[Busy] = set()
        self.wake = asyncio.Event()
        self._wakeup = wakeup

    async def run(self) -> None:
        asyncio.get_running_loop().add_reader(self.exchange.wakeups[self._wakeup], self._on_wakeup)
        self._on_wakeup()
        while True:
            if self.wake.is_set():
                await asyncio.sleep(0)
            await self.wake.wait()
            self.wake.clear()
            for call in tuple(self.busy):
                if call.is_ready():
                    await call.advance()

    def _on_wakeup(self) -> None:
        lib.shim_exchange_arm(self.exchange.handle, self._wakeup)
        self.wake.set()
