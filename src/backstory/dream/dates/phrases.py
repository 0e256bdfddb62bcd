"""Put dates in the place of words such as "yesterday". English only. In doubt, the words stay."""

import re
from collections.abc import Callable
from datetime import date, timedelta

from dateutil.relativedelta import relativedelta

from backstory.dream.prose import masked, sentence_spans
from backstory.recall.periods import NUMBERS, WEEKDAYS

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_NEAR = {
    "the day before yesterday": -2,
    "yesterday": -1,
    "today": 0,
    "tomorrow": 1,
    "the day after tomorrow": 2,
    "last night": -1,
    "tonight": 0,
}
_PART = "morning|afternoon|evening"
RELATIVE = re.compile(
    # Touching one of these marks, the word is part of a path, a flag or an identifier.
    r"(?<![\w/\\.=:@#$%&<{\[-])"
    # Outside ASCII, a Turkish dotless i would pass for "i", and then be found in no table.
    r"(?a:"
    rf"(?:earlier |later )?(?P<near>{'|'.join(_NEAR)})(?: (?P<part>{_PART}|night))?|this (?P<own>{_PART})"
    rf"|(?:about |around |roughly )?(?P<count>a couple of|a few|(?u:\d{{1,3}})|{'|'.join(NUMBERS)})"
    r" (?P<unit>day|week|month|year)s? (?P<way>ago|from now)"
    rf"|(?P<which>last|this|next) (?P<period>week|month|year|{'|'.join(WEEKDAYS)})"
    r")(?P<whose>['’]s)?(?![\w/\\=(}\]>'’-]|[.:]\w| \((?:as of )?\d{4}-)",
    re.IGNORECASE,
)


def _words(listed: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{listed})(?!\w)", re.IGNORECASE)


_GENERIC = _words(
    r"every|each|always|never|whenever|usually|often|hourly|daily|nightly|weekly|monthly|yearly|defaults?"
    r"|if|unless|e\.g|such as|for example|means|assume|suppose|imagine"
)
_PAST = _words(
    r"(?<!\bis )(?<!\bare )(?<!\bbe )(?<!\bgets )(?<!\bget )(?<!\bthe )(?<!\ba )[a-z]{2,}(?<!e)ed|agreed"
    r"|(?:was|were|had|did)(?:n['’]t)?|went|broke|ran|made|took|got|said|told|found|wrote|began|saw|came|left"
    r"|lost|sent|(?:re)?built|chose|met|spoke|gave|kept|fell|became|spent|threw|bought|paid|rewrote|hit|done"
)
_PRESENT = _words(r"(?:is|are)(?! due)|am|does|have|has|would|only|exactly|\w+['’](?:m|re)|doesn['’]t|as $")
_PLANNED = _words(r"will|won['’]t|\w+['’]ll|due|going to|deadline|scheduled|planned")
_ANCHORS = ("as of", "since", "until", "till", "starting")
_PREPOSITIONS = _words(rf"(?:{'|'.join(_ANCHORS)}|by|from|before|after|for|of|to|on|in|than|through|due) $")
# "The last week", "a today view", "shows 2 days ago", "two or three days ago".
_NOT_A_TIME_AFTER = _words(
    r"(?:the|an?|its|their|our|my|your|his|her|(?:show|display|return|print|render|read|say|label)\w*"
    r"|word|half|twenty|thirty|forty|fifty|\d+|(?:\d+|one|two|three|four|five|six) (?:or|to)) $"
)
_NOT_A_TIME_BEFORE = re.compile(r"(?:['’]s)? (?:of|date|tab|view|button|filter|page|column|label|\d)\b")
_OPENING = re.compile(r"[\W\d_]*|.*[:;(—] ?")
_REACH, _CLAUSE = 60, 20


def dated(text: str, written: Callable[[str, str], date | None], *, is_task: bool = False) -> str:
    """`written` gives the day on which a sentence got a phrase, or None if that is not known."""
    if not RELATIVE.search(text):
        return text
    prose, pieces, done = masked(text), [], 0
    for start, end in sentence_spans(text):
        sentence = prose[start:end]
        phrases = list(RELATIVE.finditer(sentence))
        if not phrases or _GENERIC.search(sentence):
            continue
        is_past, is_plan = bool(_PAST.search(sentence)), is_task or bool(_PLANNED.search(sentence))
        for found in phrases:
            before = sentence[max(found.start() - _REACH, 0) : found.start()]
            if _names_a_day(found, before, is_past, is_plan) and (day := written(text[start:end], found[0])):
                pieces += [text[done : start + found.start()], _reworded(found, before, day)]
                done = start + found.end()
    return "".join([*pieces, text[done:]])


def _names_a_day(found: re.Match[str], before: str, is_past: bool, is_plan: bool) -> bool:
    """What holds on any day is said in the present tense: "the report covers last week"."""
    is_name = found[0][0].isupper() and not _OPENING.fullmatch(before)
    after = found.end() - len(found["whose"] or "")
    if is_name or _NOT_A_TIME_AFTER.search(before) or _NOT_A_TIME_BEFORE.match(found.string, after):
        return False
    if before.lower().rstrip().endswith(_ANCHORS):
        return True
    if found[0].lower() == "today":  # far more often "as things stand" than a day
        if _PRESENT.search(before) or _PRESENT.match(found.string, after + 1):
            return False
        return is_plan or bool(_PAST.search(before or found.string[after : after + _CLAUSE]))
    if is_past or is_plan:
        return True
    # A plan is told in the present tense too: "the freeze starts tomorrow".
    ahead = re.search("tomorrow|tonight|next|from now", found[0].lower())
    return bool(ahead and not found["whose"] and not _PREPOSITIONS.search(before.replace("by ", "")))


def _reworded(found: re.Match[str], before: str, day: date) -> str:
    named = _time_named(found, day)
    if named is None or (found["whose"] and not named[1][0].isdigit()):
        return f"{found[0]} (as of {day})"
    lead, time = named
    if found["whose"]:
        words = f"the {time}"
    else:
        words = time if lead != "around" and _PREPOSITIONS.search(before) else f"{lead} {time}"
    return words[0].upper() + words[1:] if found[0][0].isupper() else words


def _time_named(found: re.Match[str], day: date) -> tuple[str, str] | None:
    """Return a preposition and a time, or None where readers would differ on the day."""
    if found["near"] or found["own"]:
        near = (found["near"] or "today").lower()
        part = found["part"] or found["own"] or ("night" if "night" in near else "")
        then = day + timedelta(days=_NEAR[near])
        return "on", f"the {part.lower()} of {then}" if part else str(then)
    if found["count"]:
        count, unit = found["count"].lower(), found["unit"].lower()
        if "few" in count or "couple" in count:
            return None
        number = (NUMBERS.get(count) or int(count)) * (-1 if found["way"].lower() == "ago" else 1)
        then = _moved(day, unit, number)
        is_exact = unit == "day" and found.start() == found.start("count")
        # People round: "two weeks ago" is seldom 14 days.
        return "on" if is_exact else "around", str(then) if unit in ("day", "week") else _month(then)
    step, period = ("last", "this", "next").index(found["which"].lower()) - 1, found["period"].lower()
    monday = day - timedelta(days=day.weekday()) + timedelta(weeks=step)
    if period in WEEKDAYS:
        then = monday + timedelta(days=WEEKDAYS.index(period))
        # On a Thursday, "last Tuesday" is two days back to some and nine to others.
        is_clear = then >= day if step == 0 else abs((then - day).days) <= 7
        return ("on", str(then)) if is_clear else None
    then = _moved(day, period, step)
    return "in", {"week": f"the week of {monday}", "month": _month(then), "year": str(then.year)}[period]


def _moved(day: date, unit: str, number: int) -> date:
    units = {"day": relativedelta(days=1), "week": relativedelta(weeks=1), "month": relativedelta(months=1)}
    return day + units.get(unit, relativedelta(years=1)) * number


def _month(day: date) -> str:
    return f"{_MONTHS[day.month - 1]} {day.year}"
