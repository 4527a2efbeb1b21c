"""Plans the offsets of the temporaries that share one allocation."""

_ALIGNMENT = 64


class Arena:
    """Hands out the lowest gap that fits, so that memory which is still in the cache is reused.

    Inside, it counts in units of the alignment.
    """

    def __init__(self) -> None:
        self.size = 0
        self._top = 0  # Nothing from here on is taken.
        self._taken: dict[int, int] = {}  # From start to end.
        self._gap_starts: dict[int, int] = {}  # By their ends.
        # A binary tree: level n has the longest gap for each value of `start >> n`.
        self._longest: list[dict[int, int]] = [{}]

    def take(self, size: int) -> int:
        length = max(-(-size // _ALIGNMENT), 1)
        if self._longest[-1].get(0, 0) < length:
            start, self._top = self._top, self._top + length
            self.size = max(self.size, self._top * _ALIGNMENT)
            while self._top >> len(self._longest) - 1:
                self._longest.append({0: self._longest[-1].get(0, 0)})
        else:
            start = 0
            for level in self._longest[-2::-1]:
                start = 2 * start + (level.get(2 * start, 0) < length)
            self._add_gap(start + length, self._remove_gap(start))
        self._taken[start] = start + length
        return start * _ALIGNMENT

    def give_back(self, offset: int) -> None:
        end = self._taken.pop(start := offset // _ALIGNMENT)
        if start in self._gap_starts:
            self._remove_gap(start := self._gap_starts[start])
        if end == self._top:
            self._top = start
        else:
            self._add_gap(start, end if end in self._taken else self._remove_gap(end))

    def _add_gap(self, start: int, end: int) -> None:
        if start < end:
            self._gap_starts[end] = start
            self._set_length(start, end - start)

    def _remove_gap(self, start: int) -> int:
        """Gives its end."""
        del self._gap_starts[end := start + self._longest[0][start]]
        self._set_length(start, 0)
        return end

    def _set_length(self, place: int, length: int) -> None:
        for level in self._longest:
            if level.get(place, 0) == length:
                break
            level[place] = length
            if (beside := level.get(place ^ 1, 0)) > length:
                length = beside
            place >>= 1
