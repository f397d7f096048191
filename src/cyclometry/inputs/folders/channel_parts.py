"""The part of a file's name that is its channel: the part in which `x_DAPI.tif` and `x_GFP.tif` differ.

Names also differ by treatment, day and number, and joining those would corrupt every measurement.
So a part counts only if it is a word that channels are called, or stands where other files have one.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from cyclometry.inputs.channel_names import role_named
from cyclometry.vocabulary import CHROMATIN_ROLES

_WORDS = (
    r"dapi|hoechst(?:[ _-]?33\d{3})?|draq5|dna|nuc(?:lei|leus|lear)?|h2b|histone|edu|brdu|ph?h3|mpm-?2"
    r"|h?cdt1|h?geminin|h?gem|fucci|ki-?67|p21|pcna|[gγy]h2ax|tubulin|actin|phalloidin"
    r"|e?[bcgyr]fp|irfp|mcherry|cherry|mko2?|mag|m?venus|dsred|tdtomato|mscarlet|fitc|tritc"
    r"|te?xa?s?[ _-]?red|cy[2-7]|(?:alexa(?:[ _-]?fluor)?|af|a)[ _-]?[3-7]\d\d|far[ _-]?red|blue|green|red"
    r"|bf|bright[ _-]?field|dic|phase|trans|(?:405|488|555|561|568|594|633|640|647)(?: ?nm)?"
)
_NUMBER = r"(?:channel|chan|ch|c|w|pass)[ _=-]?(\d{1,3})"
_COUNTER = re.compile(rf"{_NUMBER}|w(\d)[a-z].*", re.IGNORECASE)
_COUNTED = re.compile(rf"(?<![a-z])(?:{_NUMBER}(?:(?![a-z\d])|(?=[ztms]\d))|w\d[a-z][^_/]*)", re.IGNORECASE)
_FREE_WORDS = (re.compile(r"(?<![^\W_])[^\W\d_][^\W_]*"), re.compile(r"(?<![^_/])[^\W\d_][^_/]*"))
_NOT_A_CHANNEL = re.compile(r"masks?|labels?|seg|merged?|overlay|composite|rgb|outlines?", re.IGNORECASE)
_MAX_PARTS = 12


class Split(NamedTuple):
    before: str
    channel: str
    after: str


def split_names(names: Collection[str], known: Collection[str] = ()) -> dict[str, Split]:
    """The names in which a channel can be seen. `known` are further words that the user called channels."""
    by_word = _best(_word_splits(names, known))
    sizes = Counter((split.before, split.after) for split in by_word.values())
    # A word outranks a number, since C1 beside DAPI is a well or a clone.
    alone = [
        name for name in names if name not in by_word or sizes[by_word[name].before, by_word[name].after] < 2
    ]
    counted = {
        name: [each for each in _splits(name, _COUNTED) if not _is_well(each, names)] for name in alone
    }
    by_number = _best(counted)
    sizes = Counter((split.before, split.after) for split in by_number.values())
    return (
        by_number
        | by_word
        | {name: split for name, split in by_number.items() if sizes[split.before, split.after] > 1}
    )


def _word_splits(names: Collection[str], known: Collection[str]) -> dict[str, list[Split]]:
    words = "|".join([*map(re.escape, sorted(known, key=len, reverse=True)), _WORDS])
    one = rf"(?:(?:ch\d\d?|w\d|(?-i:c)\d)[ _-])?(?:{words})(?:[-+](?:{words}))*"
    part, several = (
        re.compile(rf"(?<![^\W_]){body}(?![^\W_])", re.IGNORECASE)
        for body in (one, rf"(?:{words})(?:_(?:{words}))+")
    )
    options = {name: list(_splits(name, part)) for name in names}
    for name, splits in options.items():
        if len(splits) > 1:  # As in x_YFP_RFP, a file with two channels.
            splits[:0] = _splits(name, several)

    # Beside a nuclear stain, any word in the same place is a marker.
    channels = _by_frame(options)
    stained = {frame for frame, found in channels.items() if any(_is_nuclear(each, known) for each in found)}
    for name, splits in options.items():
        if stained and not any(len(channels[each.before, each.after]) > 1 for each in splits):
            free = (each for word in _FREE_WORDS for each in _splits(name, word))
            splits.extend(islice((each for each in free if (each.before, each.after) in stained), 1))
    return options


def _by_frame(options: dict[str, list[Split]]) -> dict[tuple[str, str], set[str]]:
    """The channels that are seen between each start and end of a name."""
    channels: dict[tuple[str, str], set[str]] = defaultdict(set)
    for splits in options.values():
        for before, channel, after in splits:
            channels[before, after].add(channel)
    return channels


def _best(options: dict[str, list[Split]]) -> dict[str, Split]:
    """Each name's split that joins it to the most others; of equals, the last."""
    plausible = {frame: len(found) for frame, found in _by_frame(options).items() if _are_channels(found)}
    chosen = {}
    for name, splits in options.items():
        if splits := [each for each in reversed(splits) if (each.before, each.after) in plausible]:
            chosen[name] = max(splits, key=lambda each: plausible[each.before, each.after])
    return chosen


def _is_well(split: Split, names: Collection[str]) -> bool:
    """C01 standing alone is a well, and so is C1 where another file has B1 or D1."""
    before, channel, after = split
    if not re.fullmatch(r"C\d+", channel) or before[-1:].isdigit():
        return False
    return len(channel) == 3 or any(f"{before}{row}{channel[1:]}{after}" in names for row in "ABDEFGH")


def is_counter(channel: str) -> bool:
    """Whether a part only numbers its channel, as `ch01` does."""
    return bool((match := _COUNTER.fullmatch(channel)) and match[1])


def is_derived(word: str) -> bool:
    """Whether a word marks a mask or a picture made from the channels."""
    return bool(_NOT_A_CHANNEL.fullmatch(word))


def _splits(name: str, part: re.Pattern[str]) -> Iterator[Split]:
    return (Split(name[: match.start()], match[0], name[match.end() :]) for match in part.finditer(name))


def _is_nuclear(channel: str, known: Collection[str]) -> bool:
    return role_named(channel) in CHROMATIN_ROLES or channel.lower().startswith("nuc") or channel in known


def _are_channels(found: set[str]) -> bool:
    """Counted channels start at 0 or 1, unlike wells C02 and C05 or weeks w4 and w8."""
    counters = map(_COUNTER.fullmatch, found)
    numbers = sorted(int(match[1] or match[2]) for match in counters if match)
    from_start = len(numbers) < max(len(found), 2) or (numbers[0] <= 1 and numbers[-1] <= len(numbers) + 1)
    return from_start and len(found) <= _MAX_PARTS
