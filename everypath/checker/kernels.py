"""The compiled search's inner loops, in the part of Python that numba compiles. They allocate nothing.

A packed state is `width` words. A component takes the next free bit whenever its local states need one more, so a
packed state never has to be rewritten, and a step is always the same bits flipped.
"""

from typing import NamedTuple

from everypath.checker.buffers import Bytes, Ints, Slots, Words

# A row of `Tables.steps`.
COMPONENT, BEFORE, AFTER, SENDS, RESTARTS, END, LABEL, FLAGS, ROW = range(9)
MORE, OVERFLOWS, FAILS = 1, 2, 4
# An entry that has no step. `HELD` is an act that waits for room in a paced channel.
BLOCKED, HELD = 0, -1
# What `expand` says of a state, and the positions of their counts in `Successors.tally`.
RETRY, BY_HAND, STUCK, MISSES = range(4)

MAX_WAITING = 1000
RECALL_BITS = 14
SIFT_BITS = 16
POOL = 1 << 18
LOOK_AHEAD = SPARE = 16

_MISSED, _ODD, _NO_ROOM, _OVERFLOWED = 1, 2, 4, 8
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64


class Rows(NamedTuple):
    """A set of rows, numbered in order. A slot holds a row's number plus 1, and in its spare bits some of its hash."""

    words: Words
    width: int
    slots: Slots
    mask: int


class Bits(NamedTuple):
    """Which bit of which component's local state each packed bit is, and the state that was last unpacked."""

    width: int
    components: int
    owners: Ints
    weights: Ints
    positions: Ints
    packed: Words
    vector: Ints


class Tables(NamedTuple):
    """The steps that Python has computed. A root is a port on which a component moves by itself."""

    roots: Ints
    port_components: Ints
    keys: Rows
    entries: Ints
    steps: Ints
    lists: Ints
    flips: Words
    used: Bytes
    path: Ints
    tails: Ints
    waiting: Ints


class Recall(NamedTuple):
    """For states of one word: the recent moves of each group of roots, by the bits of all that it has touched."""

    touched: Bytes
    component_masks: Words
    groups: int
    bounds: Ints
    group_masks: Words
    lines: Words
    """Each is a key, then where its moves are in `flips` and how many."""
    flips: Words
    """Its first word is how many are in use."""
    labels: Ints


class Successors(NamedTuple):
    room: int
    """Past this, each array has `SPARE` more items."""
    targets: Words
    sources: Ints
    labels: Ints
    waits: int
    """What to add to an act's label when it is held. 0 if no labels are wanted."""
    overflow_known: int
    noted: Ints
    note_room: int
    misses: Words
    tally: Words


class Swaps(NamedTuple):
    """What exchanging instances k and k + 1 does, and how each local state marks each instance."""

    instances: int
    images: Ints
    rows: Ints
    locals: Ints
    marks: Words
    signatures: Words
    current: Ints
    spare: Ints


def _times(left: int, right: int) -> int:
    """This and the next three compile to single instructions."""
    return (left * right + 2**63) % 2**64 - 2**63


def _lowest_bit(word: int) -> int:
    return (word & -word).bit_length() - 1


def _prefetch(items: Words | Slots, index: int) -> None:
    """A hint that this item will soon be read."""


def _copy_flipped(flips: Words, first: int, word: int, targets: Words, row: int) -> None:
    for move in range(4):
        targets[row + move] = word ^ flips[first + move]


def _mix(word: int) -> int:
    word = _times(word, _GOLDEN)
    return _times(word ^ (word >> 32 & 0xFFFFFFFF), _GOLDEN)


def _hash(words: Words, row: int, width: int) -> int:
    """Words of zeros at the end make no difference, so rows can be widened in place."""
    mixed = 0
    column = width - 1
    while column:
        mixed = _mix(mixed ^ words[row * width + column])
        column -= 1
    return _mix(mixed ^ words[row * width])


def _same(one: Words, row: int, other: Words, other_row: int, width: int) -> bool:
    column = 0
    while one[row * width + column] == other[other_row * width + column]:
        column += 1
        if column == width:
            return True
    return False


def _insert(rows: Rows, width: int, size: int, new: Words, count: int, numbers: Ints, hashes: Words) -> int:
    slots, mask, words = rows.slots, rows.mask, rows.words
    for row in range(count):
        hashes[row] = _hash(new, row, width)
    for row in range(count):
        _prefetch(slots, hashes[row + 2 * LOOK_AHEAD] >> 32 & mask)
        _prefetch(words, ((slots[hashes[row + LOOK_AHEAD] >> 32 & mask] & mask) - 1) * width)
        slot, tag = hashes[row] >> 32 & mask, hashes[row] & 0xFFFFFFFF & ~mask
        while True:
            number = (slots[slot] ^ tag) - 1
            if slots[slot] == 0:
                for column in range(width):
                    words[size * width + column] = new[row * width + column]
                number = size
                size += 1
                slots[slot] = tag | size
                break
            if number < mask and _same(words, number, new, row, width):
                break
            slot = (slot + 1) & mask
        numbers[row] = number
    return size


def insert(rows: Rows, size: int, new: Words, count: int, numbers: Ints, hashes: Words) -> int:
    """Number each of the `new` rows, adding those that are not in the set. Returns the set's size."""
    if rows.width == 1:  # A copy of the loop for this constant is much faster.
        return _insert(rows, 1, size, new, count, numbers, hashes)
    return _insert(rows, rows.width, size, new, count, numbers, hashes)


def rehash(rows: Rows, start: int, stop: int) -> int:
    slots, mask = rows.slots, rows.mask
    for row in range(start, stop):
        _prefetch(slots, _hash(rows.words, min(row + 2 * LOOK_AHEAD, stop - 1), rows.width) >> 32 & mask)
        mixed = _hash(rows.words, row, rows.width)
        slot = mixed >> 32 & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = mixed & 0xFFFFFFFF & ~mask | row + 1
    return 0


def _find(rows: Rows, key: int) -> int:
    slot = _mix(key) >> 32 & rows.mask
    while rows.slots[slot] and rows.words[(rows.slots[slot] & rows.mask) - 1] != key:
        slot = (slot + 1) & rows.mask
    return (rows.slots[slot] & rows.mask) - 1


def first_sources(numbers: Ints, sources: Ints, count: int, known: int, firsts: Ints) -> int:
    """Note where each row that is numbered `known` or more first came from. `firsts` has one item to spare."""
    for row in range(count):
        firsts[known] = sources[row]
        known += numbers[row] == known
    return 0


def file_edges(numbers: Ints, sources: Ints, labels: Ints, count: int, kinds: int, filed: int, spans: Words) -> int:
    """Note where each source's edges begin and end, and return how many are moves that change the state."""
    changes = 0
    for row in range(count):
        source = sources[row]
        if row == 0 or source != sources[row - 1]:
            spans[2 * source] = filed + row
        spans[2 * source + 1] = filed + row + 1
        changes += (numbers[row] != source) & (labels[row] & kinds == 0)
    return changes


def _unpack(bits: Bits, words: Words, row: int) -> None:
    """Only the bits that differ from the last state's are looked at. Neighbours in a search have few."""
    for column in range(bits.width):
        word = words[row * bits.width + column]
        changed = word ^ bits.packed[column]
        bits.packed[column] = word
        while changed:
            position = column * 64 + _lowest_bit(changed)
            bits.vector[bits.owners[position]] ^= bits.weights[position]
            changed &= changed - 1


def unpack(bits: Bits, words: Words, rows: Ints, count: int, vectors: Ints) -> int:
    for index in range(count):
        _unpack(bits, words, rows[index])
        for component in range(bits.components):
            vectors[index * bits.components + component] = bits.vector[component]
    return 0


def _line(key: int, bits: int) -> int:
    return _times(key, _GOLDEN) >> (64 - bits) & (1 << bits) - 1


def project(
    states: Words,
    width: int,
    start: int,
    stop: int,
    mask: Words,
    sifted: int,
    recent: Words,
    keys: Words,
    sources: Ints,
) -> int:
    """The masked bits of each state. If `sifted`, most of the keys that were returned before are left out."""
    count = 0
    if sifted and width == 1:
        only = mask[0]
        for state in range(start, stop):
            key = states[state] & only
            if recent[_line(key, RECALL_BITS)] != ~key:
                recent[_line(key, RECALL_BITS)] = ~key
                keys[count], sources[count] = key, state
                count += 1
        return count
    for state in range(start, stop):
        for column in range(width):
            keys[count * width + column] = states[state * width + column] & mask[column]
        sources[count] = state
        count += 1
    return count


def sift(rows: Words, sources: Ints, count: int, recent: Words) -> int:
    """Drop most rows, of one word, that came lately. `recent` stays in the processor's cache; a whole set does not."""
    kept = 0
    for row in range(count):
        _prefetch(recent, _line(rows[min(row + LOOK_AHEAD, count - 1)], SIFT_BITS))
        word = rows[row]
        line = _line(word, SIFT_BITS)
        rows[kept], sources[kept] = word, sources[row]
        kept += recent[line] != ~word
        recent[line] = ~word
    return kept


def gather(table: Bytes, numbers: Ints, count: int, values: Bytes) -> int:
    for row in range(count):
        values[row] = table[numbers[row]]
    return 0


def _emit(tables: Tables, bits: Bits, out: Successors, row: int, steps: int, label: int) -> int:
    """Write where the first `steps` of the path lead. Returns whether that is another state."""
    changed = 0
    for column in range(bits.width):
        flips = 0
        for depth in range(steps):
            flips ^= tables.flips[tables.path[depth] * bits.width + column]
        out.targets[row * bits.width + column] = bits.packed[column] ^ flips
        changed |= flips
    out.labels[row] = label
    return changed != 0


def _finish(tables: Tables, bits: Bits, out: Successors, count: int, steps: int) -> tuple[int, int]:
    """The path is a whole move."""
    flags = restarts = 0
    for depth in range(steps):
        row = tables.path[depth] * ROW
        tables.used[tables.path[depth]] = 1
        flags |= tables.steps[row + FLAGS]
        restarts += tables.steps[row + END] - tables.steps[row + RESTARTS]
    if flags & OVERFLOWS:
        return count, _OVERFLOWED if out.overflow_known else _ODD
    if count + restarts >= out.room:
        return count, _NO_ROOM
    label = tables.steps[tables.path[0] * ROW + LABEL]
    if _emit(tables, bits, out, count, steps, label) or label:
        count += 1
    for depth in range(steps if restarts else 0):
        row = tables.path[depth] * ROW
        for item in range(tables.steps[row + RESTARTS], tables.steps[row + END]):
            _emit(tables, bits, out, count, steps, tables.lists[item])
            count += 1
    return count, 0


def _cascade(
    tables: Tables, bits: Bits, recall: Recall, out: Successors, group: int, root: int, count: int
) -> tuple[int, int]:
    """`Model.cascade`, for one root of the unpacked state. A move in which a handler fails is left to Python."""
    steps, path, vector = tables.steps, tables.path, bits.vector
    port = tables.roots[root]
    depth = tail = trouble = step = 0
    while True:
        if port >= 0:
            component = tables.port_components[port]
            recall.touched[root * bits.components + component] = 1
            recall.group_masks[group] |= recall.component_masks[component]
            key = port << 32 | vector[component]
            entry, port = _find(tables.keys, key), -1
            step = tables.entries[entry] if entry >= 0 else BLOCKED
            if entry < 0:
                trouble |= _MISSED
                if out.tally[MISSES] < out.note_room:
                    out.misses[out.tally[MISSES]] = key
                    out.tally[MISSES] += 1
            elif step == HELD and steps[path[0] * ROW + LABEL]:
                if count < out.room:
                    _emit(tables, bits, out, count, 0, steps[path[0] * ROW + LABEL] + out.waits)
                    count += 1
                else:
                    trouble |= _NO_ROOM
        if step > 0:
            row = step * ROW
            path[depth], tables.tails[depth] = step, tail
            if steps[row + FLAGS] & FAILS or tail + steps[row + RESTARTS] - steps[row + SENDS] > MAX_WAITING:
                trouble |= _ODD
            else:
                for item in range(steps[row + SENDS], steps[row + RESTARTS]):
                    tables.waiting[tail] = tables.lists[item]
                    tail += 1
                if depth < tail:
                    vector[steps[row + COMPONENT]] = steps[row + AFTER]
                    port = tables.waiting[depth]
                    depth += 1
                    continue
                count, problem = _finish(tables, bits, out, count, depth + 1)
                trouble |= problem
        elif depth:
            depth -= 1
            step = path[depth]
            vector[steps[step * ROW + COMPONENT]] = steps[step * ROW + BEFORE]
        else:
            return count, trouble
        tail = tables.tails[depth]
        step = step + 1 if steps[step * ROW + FLAGS] & MORE and not trouble & (_ODD | _NO_ROOM) else BLOCKED


def _remember(recall: Recall, group: int, word: int, out: Successors, start: int, stop: int) -> None:
    """A line stays true when its group's mask grows: a state that still matches it agrees on the old bits too."""
    if stop - start > POOL // 2:
        return
    if recall.flips[0] + stop - start + SPARE > POOL:
        recall.flips[0] = 0
        for index in range(2 * recall.groups << RECALL_BITS):
            recall.lines[index] = 0
    key, first = ~(word & recall.group_masks[group]), recall.flips[0] + 1
    line = (group << RECALL_BITS | _line(key, RECALL_BITS)) * 2
    recall.lines[line], recall.lines[line + 1] = key, first << 32 | stop - start
    for row in range(start, stop):
        recall.flips[first + row - start] = out.targets[row] ^ word
        recall.labels[first + row - start] = out.labels[row]
    recall.flips[0] += stop - start


def _recall(recall: Recall, group: int, word: int, out: Successors, count: int) -> tuple[int, int]:
    """Write the moves of this group and the next ones, as far as they are remembered."""
    while group < recall.groups:
        key = ~(word & recall.group_masks[group])
        line = (group << RECALL_BITS | _line(key, RECALL_BITS)) * 2
        first, end = recall.lines[line + 1] >> 32, count + (recall.lines[line + 1] & 0xFFFFFFFF)
        if recall.lines[line] != key or end > out.room:
            break
        while True:  # Writing more than there are is quicker than a branch that cannot be predicted.
            _copy_flipped(recall.flips, first, word, out.targets, count)
            if out.waits:
                for move in range(4):
                    out.labels[count + move] = recall.labels[first + move]
            first, count = first + 4, count + 4
            if count >= end:
                break
        group, count = group + 1, end
    return group, count


def expand(
    tables: Tables, bits: Bits, recall: Recall, out: Successors, states: Words, start: int, stop: int, listed: Ints
) -> int:
    """Write the successors of the states from `start` to `stop`, or if `start` is negative of the `stop` listed.

    Returns their count, or -1 if there was no room. A state that needs Python is noted, and gets none.
    """
    count, width = 0, bits.width
    for index in range(max(start, 0), stop):
        state = listed[index] if start < 0 else index
        first, trouble, group = count, 0, 0
        while True:
            if width == 1:
                group, count = _recall(recall, group, states[state], out, count)
            if group == recall.groups:
                break
            _unpack(bits, states, state)
            before = count
            for root in range(recall.bounds[group], recall.bounds[group + 1]):
                count, problem = _cascade(tables, bits, recall, out, group, root, count)
                trouble |= problem
            if width == 1 and not trouble:
                _remember(recall, group, states[state], out, before, count)
            group += 1
        if trouble & _NO_ROOM:
            return -1
        if trouble & (_ODD | _MISSED):
            count, note = first, BY_HAND if trouble & _ODD else RETRY
        else:
            for row in range(SPARE):  # As above: most states have no more, and `sources` has room to spare.
                out.sources[first + row] = state
            for row in range(first + SPARE, count):
                out.sources[row] = state
            while first < count and _same(out.targets, first, states, state, width):
                first += 1
            if first < count or trouble:
                continue
            note = STUCK
        out.noted[note * out.note_room + out.tally[note]] = state
        out.tally[note] += 1
    return count


def represent(swaps: Swaps, bits: Bits, states: Words, count: int) -> int:
    """`Symmetry.represent`, for each of these states in place."""
    instances, components, signatures = swaps.instances, bits.components, swaps.signatures
    for state in range(count):
        _unpack(bits, states, state)
        current, spare, swapped = swaps.current, swaps.spare, False
        for component in range(components):
            current[component] = bits.vector[component]
        for placed in range(instances):
            signature = 0
            for component in range(components):
                signature += swaps.marks[
                    swaps.rows[bits.vector[component] * components + component] * instances + placed
                ]
            at = placed
            while at and signatures[at - 1] > signature:
                at -= 1
                signatures[at + 1] = signatures[at]
                for component in range(components):
                    row = swaps.rows[current[component] * components + component]
                    spare[swaps.images[at * components + component]] = swaps.locals[row * (instances - 1) + at]
                current, spare, swapped = spare, current, True
            signatures[at] = signature
        for component in range(components if swapped else 0):
            changed = current[component] ^ bits.vector[component]
            while changed:
                position = bits.positions[component * 32 + _lowest_bit(changed)]
                states[state * bits.width + (position >> 6)] ^= 1 << (position & 63)
                changed &= changed - 1
    return 0
