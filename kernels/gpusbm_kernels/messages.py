"""Belief propagation on a block model, a stage of the nodes at a time.

A row keeps the message that it took along each entry, as ratios to label 0. From that and its own
belief it can work out the message that it sent back, and take it out of the neighbour's belief.
So an entry costs one random read, and no index of reverse edges is needed.

Runs of rows are dealt to the stages in turn. A run's entries are taken a tile at a time, with a
line of the tile for each label, so that the arithmetic is on packs whatever the rows' lengths.
"""

from numpy import absolute, exp, log

from gpusbm_kernels.team import (
    CHUNK,
    LANES,
    PACK,
    REAL,
    WIDEST_PACK,
    Array,
    Number,
    Pack,
    float64,
    if_equal,
    if_less,
    int32,
    int64,
    lane,
    load,
    prefetch,
    spread,
    store,
    stream,
    sync,
    team_sum,
    total,
)

STAGES = 8
LONGEST_RUN = 512  # rows
TILE = 256  # entries
LINE = TILE + WIDEST_PACK
# A tile's lines. From the first on, k each hold the rows' latest beliefs, the neighbours', and the
# rows' earlier ones.
OWNER, NEIGHBOUR, FIRST = range(3)
OTHER_STAGE, NOBODY = -1, -2  # neighbours that no place in the same stage could be taken for
LABELS = 0  # k, if it is known when compiling
CACHED_ROWS = 1 << 13  # the beliefs of so few need not be asked for in advance
FAINTEST = 1e-15  # belief; a message must not be able to cancel it
SLIGHT = 0.15  # below this chance, four terms give the logarithm of the rest to nine digits
RANGES = 16  # of θ up to 2, that may each have a prior of their own; one more has the rest
ABSENCE, SIZE, VOLUME, SQUARES, CHANGE, DOUBT, TOTALS = range(7)  # what is summed over the nodes
SCORE, FACTOR = range(2)  # a label's likelihood is exp(score) · factor, which spares a logarithm
BASE, SLOPE, EXPOSURE, DAMPING = range(4)  # a graph's settings; θ is base + slope · weight


def label_count(beliefs: Array) -> Number:
    count = int64(beliefs.shape[1])
    if LABELS > 0:
        count = int64(LABELS)
    return count


def range_of(theta: Number) -> Number:
    """Which of the `RANGES` holds a node's θ, or one more if none does."""
    return min(int64(theta * (RANGES / 2)), int64(RANGES))


def log_absent(chances: Array, beliefs: Array, row: Number, label: Number) -> Number:
    """The log of the chance that a node with this label has no edge to the row's node."""
    chance = 0.0
    for other in range(label_count(beliefs)):
        chance += float64(chances[label, other]) * float64(beliefs[row, other])
    if chance < SLIGHT:
        ratio = chance / (2.0 - chance)  # the series of its inverse hyperbolic tangent
        square = ratio * ratio
        return -ratio * (2.0 + square * (2.0 / 3.0 + square * (0.4 + square * (2.0 / 7.0))))
    return log(1.0 - chance)


def gather_neighbours(
    columns: Array,
    beliefs: Array,
    tile: Array,
    run: Number,
    top: Number,
    fitted: Number,
    begin: Number,
    end: Number,
) -> None:
    """A tile's neighbours: their beliefs, and which of the run's rows each is, if any."""
    k = label_count(beliefs)
    stages = int32((STAGES - 1) * run)
    for entry in range(begin + lane(), end, LANES):  # by itself, so that it is vectorised
        node = int32(columns[entry])
        code = int32(node - top) if int32(node ^ top) & stages == 0 else int32(OTHER_STAGE)
        code = int32(code) if node < int32(fitted) else int32(NOBODY)
        tile[NEIGHBOUR * LINE + entry - begin] = REAL(code)
    for entry in range(begin + lane(), end, LANES):
        column = int64(columns[entry])
        for label in range(k):
            tile[(FIRST + k + label) * LINE + entry - begin] = beliefs[column, label]
    for place in range(end - begin, (end - begin + PACK - 1) // PACK * PACK):
        tile[NEIGHBOUR * LINE + place] = REAL(NOBODY)
        for label in range(k):
            tile[(FIRST + k + label) * LINE + place] = REAL(1)


def ask_ahead(columns: Array, beliefs: Array, entry: Number) -> None:
    """For the neighbours' beliefs at a pack of entries, so that they come during the arithmetic."""
    if beliefs.shape[0] > CACHED_ROWS and entry + PACK <= columns.shape[0]:
        for place in range(PACK):
            prefetch(beliefs, int64(columns[entry + place]) * label_count(beliefs))


def repeat_row(
    latest: Array, earlier: Array, tile: Array, k: Number, number: Number, low: Number, high: Number
) -> None:
    """A row's number and beliefs, at each of its places. The next row overwrites any excess."""
    for place in range(low, high, PACK):
        store(tile, OWNER * LINE + place, spread(number))
        for label in range(k):
            store(tile, (FIRST + label) * LINE + place, spread(latest[label]))
            store(tile, (FIRST + 2 * k + label) * LINE + place, spread(earlier[label]))


def old_weight(
    tile: Array,
    place: Number,
    length: Number,
    k: Number,
    chances: Array,
    messages: Array,
    start: Number,
) -> Pack:
    """The sum of a new message over the labels, divided by that of the stored one."""
    coming = spread(0)
    stored = spread(1)
    for label in range(k):
        for other in range(k):
            share = load(tile, (FIRST + k + other) * LINE + place)
            coming = coming + spread(chances[label, other]) * share
        if label > 0:
            stored = stored + load(messages, start + (label - 1) * length + place)
    return coming / stored


def pass_messages(
    tile: Array,
    length: Number,
    k: Number,
    chances: Array,
    echoes: Array,
    messages: Array,
    start: Number,
    known: Number,
    damping: Number,
    columns: Array,
    beliefs: Array,
    next_tile: Number,
) -> None:
    """Renew a tile's messages, and put the factors for the rows' beliefs in its third k lines.

    The first two are left such that own[a] · chances[a, b] · neighbour[b] is the belief that an
    entry joins a to b.
    """
    one = spread(1)
    for place in range(lane() * PACK, length, LANES * PACK):
        ask_ahead(columns, beliefs, next_tile + place)
        neighbour = load(tile, NEIGHBOUR * LINE + place)
        # A neighbour in the same stage has not yet seen the row's latest belief. It is a factor,
        # since a choice would become a masked store, which is slow.
        has_seen = if_equal(neighbour, spread(OTHER_STAGE), one, spread(0))
        for label in range(k):
            latest = load(tile, (FIRST + label) * LINE + place)
            earlier = load(tile, (FIRST + 2 * k + label) * LINE + place)
            own = has_seen * latest + (one - has_seen) * earlier
            if known and label > 0:
                stream(messages, start + (label - 1) * length + place + 2 * TILE * (k - 1))
                own = own / load(messages, start + (label - 1) * length + place)
            store(tile, (FIRST + label) * LINE + place, own)
        mass = spread(0)
        for label in range(k):
            echo = spread(0)
            for other in range(k):
                echo = echo + spread(echoes[label, other]) * load(
                    tile, (FIRST + other) * LINE + place
                )
            cavity = load(tile, (FIRST + k + label) * LINE + place)
            if known:
                cavity = cavity / echo
            store(tile, (FIRST + k + label) * LINE + place, cavity)
            mass = mass + cavity
        live = if_equal(neighbour, load(tile, OWNER * LINE + place), spread(0), one)
        live = if_equal(neighbour, spread(NOBODY), spread(0), live)
        scale = one / mass
        kept = spread(0)
        if damping > 0.0:  # of whole messages: to mix their ratios would disfavour label 0
            kept = old_weight(tile, place, length, k, chances, messages, start) * scale
            kept = kept * spread(damping / (1.0 - damping))
        joint = spread(0)
        reference = one
        for label in range(k):
            chance = spread(0)
            for other in range(k):
                share = load(tile, (FIRST + k + other) * LINE + place) * scale
                chance = chance + spread(chances[label, other]) * share
            joint = joint + chance * load(tile, (FIRST + label) * LINE + place)
            if label == 0:
                reference = chance
            else:
                at = start + (label - 1) * length + place
                ratio = chance / reference
                if damping > 0.0:
                    ratio = (chance + kept * load(messages, at)) / (reference + kept)
                store(messages, at, ratio)
                # The field takes every pair to have no edge, and this undoes it.
                factor = ratio * (one - reference) / (one - chance)
                store(tile, (FIRST + 2 * k + label) * LINE + place, if_less(live, one, one, factor))
        scale = live * scale / joint
        for label in range(k):
            store(
                tile,
                (FIRST + label) * LINE + place,
                load(tile, (FIRST + label) * LINE + place) * scale,
            )


def tally_pairs(tile: Array, length: Number, k: Number, pairs: Array) -> None:
    for label in range(k):
        for other in range(k):
            summed = spread(0)
            for place in range(lane() * PACK, length, LANES * PACK):
                own = load(tile, (FIRST + label) * LINE + place)
                summed = summed + own * load(tile, (FIRST + k + other) * LINE + place)
            value = total(summed)
            if lane() == 0:
                pairs[label, other] += value


def multiply_into(own: Array, label: Number, tile: Array, low: Number, high: Number) -> None:
    """Multiply a label's factor by some of a tile's. Whatever could overflow moves to its score."""
    product = own[FACTOR, label]
    place = low
    while place + 3 < high:
        pair = float64(tile[place]) * float64(tile[place + 1])
        product *= pair * (float64(tile[place + 2]) * float64(tile[place + 3]))
        if product > 1e50 or product < 1e-50:
            own[SCORE, label] += log(product)
            product = 1.0
        place += 4
    for step in range(3):  # masked, not tested: a row's length is as good as random
        kept = float64(place + step < high)
        product *= float64(tile[min(place + step, high - 1)]) * kept + (1.0 - kept)
    own[FACTOR, label] = product


def normalise(own: Array, k: Number) -> Number:
    """Turn the factors into probabilities, and return the likeliest label."""
    highest = own[SCORE, 0]
    for label in range(1, k):
        highest = max(highest, own[SCORE, label])
    best = int64(0)
    largest = 0.0
    mass = 0.0
    for label in range(k):
        # No two factors are so far apart that they could make up for more.
        likelihood = own[FACTOR, label] * exp(max(own[SCORE, label] - highest, -500.0))
        own[FACTOR, label] = likelihood
        best = label if likelihood > largest else best
        largest = max(largest, likelihood)
        mass += likelihood
    for label in range(k):
        own[FACTOR, label] = max(own[FACTOR, label] * (1.0 / mass), FAINTEST)
    return best


def update_beliefs(
    graph: Number, part: Number, stage: Number,
    spans: Array, offsets: Array, columns: Array, run: Number, ranges: Array, known: Number,
    chances: Array, priors: Array, settings: Array, weights: Array, totals: Array, beliefs: Array,
    messages: Array, tiles: Array, scratch: Array, pairs: Array, fresh: Array, labels: Array,
) -> None:  # fmt: skip
    """New messages, `fresh` beliefs and labels for a part's runs of one stage.

    A graph's `ranges` are the rows to update (from, to), the nodes that inform others, and where
    its messages start. `chances` holds the block matrix and then the one for the messages back.
    `known` says that the messages have been written before.
    """
    first = spans[graph, 0]
    old = beliefs[graph]
    k = label_count(old)
    tile = tiles[graph, part]
    scores = scratch[graph, part]  # a row for each of a run's, and then the field
    parts = tiles.shape[1]
    damping = settings[graph, DAMPING]
    for label in range(k):
        field = 0.0
        for slot in range(lane(), totals.shape[1], LANES):
            field += totals[graph, slot, ABSENCE, label]
        field = team_sum(field)
        if lane() == 0:
            scores[run, SCORE, label] = field
    sync()
    for top in range((part * STAGES + stage) * run, ranges[graph, 1], parts * STAGES * run):
        stop = min(top + run, ranges[graph, 1])
        start = min(max(top, ranges[graph, 0]), stop)
        for row in range(start + lane(), stop, LANES):
            theta = settings[graph, BASE] + settings[graph, SLOPE] * float64(weights[graph, row])
            rank = min(range_of(theta), int64(priors.shape[1] - 1))
            for label in range(k):
                others = theta * log_absent(chances[graph, 0], old, row, label)
                others = (scores[run, SCORE, label] - others) * theta * settings[graph, EXPOSURE]
                scores[row - top, SCORE, label] = priors[graph, rank, label] + others
                scores[row - top, FACTOR, label] = 1.0
        cursor = start + lane()  # this lane's first row with entries still to come
        shift = ranges[graph, 3] - offsets[first] + top // run * WIDEST_PACK
        for begin in range(offsets[first + start], offsets[first + stop], TILE):
            end = min(begin + TILE, offsets[first + stop])
            length = (end - begin + PACK - 1) // PACK * PACK
            for entry in range(begin, end, WIDEST_PACK):
                stream(columns, entry + 3 * TILE)
            gather_neighbours(columns, old, tile, run, top, ranges[graph, 2], begin, end)
            for row in range(cursor, stop, LANES):
                if offsets[first + row] >= end:
                    break
                low = max(offsets[first + row], begin) - begin
                high = min(offsets[first + row + 1], end) - begin
                high = length if high == end - begin else high  # the padding must be finite
                repeat_row(old[row], fresh[graph, row], tile, k, row - top, low, high)
            sync()
            pass_messages(
                tile, length, k, chances[graph, 0], chances[graph, 1],
                messages, (begin + shift) * (k - 1), known, damping, columns, old, end,
            )  # fmt: skip
            tally_pairs(tile, length, k, pairs[graph, part])
            sync()
            while cursor < stop and offsets[first + cursor] < end:
                low = max(offsets[first + cursor], begin) - begin
                high = min(offsets[first + cursor + 1], end) - begin
                for label in range(1, k if high > low else int64(0)):
                    line = (FIRST + 2 * k + label) * LINE
                    multiply_into(scores[cursor - top], label, tile, line + low, line + high)
                if offsets[first + cursor + 1] > end:
                    break
                cursor += LANES
            sync()
        for row in range(start + lane(), stop, LANES):
            own = scores[row - top]
            labels[graph, row] = int32(normalise(own, k))
            for label in range(k):
                kept = damping * float64(old[row, label])
                fresh[graph, row, label] = REAL((1.0 - damping) * own[FACTOR, label] + kept)
        sync()


def publish_beliefs(
    graph: Number, part: Number, stage: Number, run: Number, ranges: Array,
    chances: Array, settings: Array, weights: Array, fresh: Array, beliefs: Array, totals: Array,
) -> None:  # fmt: skip
    """Let the `fresh` beliefs of a part of a stage be seen, and sum them for each label.

    The field follows every stage, since it must cancel the very beliefs that the edges see, or all
    nodes would swing together.
    """
    latest = beliefs[graph]
    earlier = fresh[graph]
    parts = totals.shape[1] // STAGES
    slot = stage * parts + part
    earliest = (part * STAGES + stage) * run
    for top in range(earliest, ranges[graph, 2], parts * STAGES * run):
        for row in range(top + lane(), min(top + run, ranges[graph, 2]), LANES):
            for label in range(label_count(latest)):
                held = latest[row, label]
                latest[row, label] = earlier[row, label]
                earlier[row, label] = held
    for label in range(label_count(latest)):
        absence = 0.0
        size = 0.0
        volume = 0.0
        squares = 0.0
        change = 0.0
        doubt = 0.0
        for top in range(earliest, ranges[graph, 2], parts * STAGES * run):
            for row in range(top + lane(), min(top + run, ranges[graph, 2]), LANES):
                belief = float64(latest[row, label])
                weight = float64(weights[graph, row])
                theta = settings[graph, BASE] + settings[graph, SLOPE] * weight
                absence += theta * log_absent(chances[graph, 0], latest, row, label)
                size += belief
                volume += belief * weight
                squares += belief * weight * weight
                change += absolute(belief - float64(earlier[row, label]))
                doubt += belief * (1.0 - belief)
        absence = team_sum(absence)
        size = team_sum(size)
        volume = team_sum(volume)
        squares = team_sum(squares)
        change = team_sum(change)
        doubt = team_sum(doubt)
        if lane() == 0:
            totals[graph, slot, ABSENCE, label] = absence
            totals[graph, slot, SIZE, label] = size
            totals[graph, slot, VOLUME, label] = volume
            totals[graph, slot, SQUARES, label] = squares
            totals[graph, slot, CHANGE, label] = change
            totals[graph, slot, DOUBT, label] = doubt


def tally_ranges(
    graph: Number, chunk: Number, step: Number,
    slopes: Array, weights: Array, beliefs: Array, partials: Array,
) -> None:  # fmt: skip
    """Kernel: add the beliefs of a chunk of every `step`-th row to their ranges of θ."""
    stop = min((chunk + 1) * CHUNK * step, weights.shape[1])
    for label in range(lane(), beliefs.shape[2], LANES):
        for row in range(chunk * CHUNK * step, stop, step):
            rank = range_of(slopes[graph] * float64(weights[graph, row]))
            partials[graph, chunk, rank, label] += float64(beliefs[graph, row, label])


def take_turns(
    graph: Number, part: Number, first_turn: Number, last_turn: Number, idle: Array,
    spans: Array, offsets: Array, columns: Array, run: Number, ranges: Array, known: Number,
    chances: Array, priors: Array, settings: Array, weights: Array, totals: Array, beliefs: Array,
    messages: Array, tiles: Array, scratch: Array, pairs: Array, fresh: Array, labels: Array,
) -> None:  # fmt: skip
    """Kernel: a part's share of some turns of a sweep. A stage has two: to update, and to publish.

    The `STAGES` turns before 0 sum the beliefs as they stand, for a new model. From 0 on, only a
    graph's lone part may take more than one turn.
    """
    if idle[graph]:
        return
    for turn in range(first_turn, last_turn):
        stage = turn >> 1 if turn >= 0 else turn + STAGES
        source = fresh
        if turn < 0:
            source = beliefs
        if turn < 0 or turn & 1:
            publish_beliefs(
                graph, part, stage, run, ranges, chances, settings, weights, source, beliefs, totals
            )
        else:
            update_beliefs(
                graph, part, stage, spans, offsets, columns, run, ranges, known,
                chances, priors, settings, weights, totals, beliefs,
                messages, tiles, scratch, pairs, fresh, labels,
            )  # fmt: skip
        sync()
