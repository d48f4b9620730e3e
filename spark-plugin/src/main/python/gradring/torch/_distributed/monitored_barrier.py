"""A barrier with a deadline of its own, after which the run can go on."""

from __future__ import annotations

import time
from datetime import timedelta

import torch

from gradring._errors import GradringError
from gradring.torch._distributed.messages import Channel, Mailbox

# A user's tag is a C int.
_TAG = 1 << 32


def run(mailbox: Mailbox, channel: Channel, rank: int, timeout: timedelta) -> None:
    """Rank 0 waits for the others, and then tells them who is missing."""
    token = torch.empty(0)
    missing = torch.zeros(len(channel.world_ranks), dtype=torch.bool)
    if rank == 0:
        peers = range(1, len(missing))
        deadline = time.monotonic() + timeout.total_seconds()
        arrivals = [mailbox.receive(channel, token, peer, _TAG) for peer in peers]
        for peer, arrival in zip(peers, arrivals):
            try:
                arrival.wait(timedelta(seconds=max(deadline - time.monotonic(), 1e-6)))
            except GradringError:
                missing[peer] = True
        for peer, verdict in [(peer, mailbox.send(channel, missing, peer, _TAG)) for peer in peers]:
            if missing[peer]:
                verdict.needed = False
            else:
                verdict.wait()
    else:
        limit = timeout + channel.timeout
        mailbox.send(channel, token, 0, _TAG).wait(limit)
        mailbox.receive(channel, missing, 0, _TAG).wait(limit)
    if absent := [str(peer) for peer in missing.nonzero().flatten().tolist()]:
        ranks = f"Rank{'s' if len(absent) > 1 else ''} {', '.join(absent)}"
        raise GradringError(f"{ranks} failed to pass monitoredBarrier within {timeout}")
