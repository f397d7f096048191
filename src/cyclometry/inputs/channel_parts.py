"""The part of a file's name that is its channel: the part in which `x_DAPI.tif` and `x_GFP.tif` differ.

Names also differ by treatment, day and number, and joining those would corrupt every measurement.
So a part counts only if it is a word that channels are called, or stands where other files have one.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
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
_NUMBERED = r"(?:channel|chan|ch|c|w|pass)[ _=-]?\d{1,2}(?!\d)|w\d[a-z][^_/]*"
_LETTER = r"[^\W\d_]"
_COUNTER = re.compile(r"(?:channel|chan|ch|c|w|pass)[ _=-]?(\d{1,2})|w(\d)[a-z].*", re.IGNORECASE)
_FREE_WORD = re.compile(r"(?<![^\W_])[^\W\d_][^\W_]*(?![^\W_])|(?<![^_/])[^\W\d_][^_/]*(?![^_/])")
_NOT_A_CHANNEL = re.compile(r"masks?|labels?|seg|merged?|overlay|composite|rgb|outlines?", re.IGNORECASE)
_MAX_PARTS = 12


class Split(NamedTuple):
    before: str
    channel: str
    after: str


def split_names(names: Collection[str], known: Collection[str] = ()) -> dict[str, Split]:
    """The names in which a channel can be seen. `known` are further words that the user called channels."""
    words = "|".join([*map(re.escape, sorted(known, key=len, reverse=True)), _WORDS])
    part = re.compile(
        rf"(?<![^\W_])(?:(?:ch|c|w)\d{{1,2}}[ _-])?(?:{words})(?:[-+](?:{words}))*(?![^\W_])"
        rf"|(?<!{_LETTER})(?:{_NUMBERED})(?:(?!{_LETTER})|(?=[ztms]\d))",
        re.IGNORECASE,
    )
    several = re.compile(rf"(?<![^\W_])(?:{words})(?:_(?:{words}))+(?![^\W_])", re.IGNORECASE)
    options = {name: list(_splits(name, part)) for name in names}
    for name, splits in options.items():
        if len(splits) > 1:  # As in x_YFP_RFP, a file with two channels.
            splits[:0] = _splits(name, several)
    channels: dict[tuple[str, str], set[str]] = defaultdict(set)
    for splits in options.values():
        for before, channel, after in splits:
            channels[before, after].add(channel)

    # Beside a nuclear stain, any word in the same place is a marker.
    stained = {frame for frame, found in channels.items() if any(_is_nuclear(each, known) for each in found)}
    for name, splits in options.items():
        if stained and not any(len(channels[each.before, each.after]) > 1 for each in splits):
            free = [each for each in _splits(name, _FREE_WORD) if (each.before, each.after) in stained]
            for split in free[:1]:
                splits.append(split)
                channels[split.before, split.after].add(split.channel)

    plausible = {frame: len(found) for frame, found in channels.items() if _are_channels(found)}
    chosen = {}
    for name, splits in options.items():
        if splits := [each for each in reversed(splits) if (each.before, each.after) in plausible]:
            chosen[name] = max(splits, key=lambda each: plausible[each.before, each.after])
    return chosen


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
    counters = [_COUNTER.fullmatch(channel) for channel in found]
    numbers = sorted(int(match[1] or match[2]) for match in counters if match)
    from_start = len(numbers) < max(len(found), 2) or (numbers[0] <= 1 and numbers[-1] <= len(numbers) + 1)
    return from_start and len(found) <= _MAX_PARTS
