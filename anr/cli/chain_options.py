"""Turns `--plugin` and `--chain` into a chain."""

import logging
from typing import Any

import anr
from anr.errors import UsageError
from anr.host.runner import Runner

log = logging.getLogger(__name__)


def chain_from(
    plugins: list[str] | None, chain_file: str | None, **denoiser_options: Any
) -> "anr.Chain | None":
    """The chain that the options give, or None if they give none."""
    if plugins and chain_file is not None:
        raise UsageError("give the chain either with --plugin or with --chain, not with both")
    if plugins:
        chain = anr.Chain(plugins, **denoiser_options)
    elif chain_file is not None:
        chain = anr.Chain.load(chain_file, **denoiser_options)
    else:
        return None
    if not Runner(chain).denoises:
        log.warning("the chain has no stage named denoise, so the denoiser does not run")
    return chain
