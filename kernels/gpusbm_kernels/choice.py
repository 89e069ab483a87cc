"""Choosing each node's block from its neighbour counts, in whole numbers only."""

from gpusbm_kernels.draws import subkey
from gpusbm_kernels.team import CHUNK, LANES, Array, Number, int32, int64, lane, uint64


def choose_block(
    graph: Number,
    chunk: Number,
    spans: Array,
    offsets: Array,
    counts: Array,
    weights: Array,
    handicaps: Array,
    ranges: Array,
    truth: Array,
    favour: Number,
    labels: Array,
) -> None:
    """Kernel: for a chunk of nodes, the best of the blocks whose `ranges` admit their counts.

    Block b beats a if 2·(weights[b] − weights[a])·counts is above ``handicaps[b, a]``. In a tie
    the true block wins if `favour` is 1 and loses if it is −1. What is left goes by lots, keyed
    by the node and by counts of the whole graph's entries, so that each trial draws its own.
    """
    first = spans[graph, 0]
    nodes = spans[graph, 1]
    key = uint64(offsets[first + nodes] - offsets[first])
    for row in range(chunk * CHUNK + lane(), min(chunk * CHUNK + CHUNK, nodes), LANES):
        lots = subkey(subkey(key, offsets[first + row] - offsets[first]), row)
        best = int64(-1)
        best_score = int64(0)
        best_rank = int64(0)
        for block in range(weights.shape[0]):
            score = int64(0)
            breaches = int64(0)
            for other in range(weights.shape[1]):
                count = int64(counts[graph, other, row])
                score += weights[block, other] * count
                if count < ranges[block, other, 0] or count > ranges[block, other, 1]:
                    breaches += 1
            rank = int64(subkey(lots, block) >> uint64(2))
            if block == truth[row]:
                rank += favour * (int64(1) << 62)
            lead = int64(1)
            if best >= 0:
                lead = 2 * (score - best_score) - handicaps[block, best]
            if breaches == 0 and (lead > 0 or (lead == 0 and rank > best_rank)):
                best = int64(block)
                best_score = score
                best_rank = rank
        labels[graph, row] = int32(best)
