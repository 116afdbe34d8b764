"""What a column's name says of it. Each pattern is matched against the name's `words`."""

import re
from collections.abc import Hashable

_RECORD = (
    "account|case|claim|client|cust|customer|employee|invoice|item|loan|member|message|order|passenger|"
    "patient|policy|record|ref|reference|row|sample|serial|session|subject|ticket|transaction|user"
)
_PERSON = "annotator|reporter|labell?er|rater"
_PERSON_OR_JOB = f"{_PERSON}|(crowd ?)?worker|reviewer|moderator"
_SECONDS = "seconds|secs"

ID = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)|id .*|({_RECORD})( code)? ?(id|no|nr|num|number|key|code)"
    r"|row( ?names?)?|unnamed \d+"
)
ROW_COUNTER = re.compile(r"index|idx|key|no|nr|s no|sl no|")

# "foreign worker" and "reviewer score" are features, so the vaguer words must stand alone.
REPORTER = re.compile(
    rf"((.* )?({_PERSON})|{_PERSON_OR_JOB}|(annotated|reported|labell?ed|rated|reviewed|flagged|tagged) ?by)"
    r"( ?(id|name|code|no|number|email))?"
)
ANNOTATOR = re.compile(
    rf"(label )?(({_PERSON_OR_JOB}|coder|judge|expert|ann)( ?\d+| [a-z])|({_PERSON}|coder) \w+)( label)?"
)
"""A column of one person's labels: `rater_2`, `Coder B`, `annotator_alice`."""
ITEM = re.compile(r"(task|unit|hit|item|question)( ?(id|no|number))?")

LABELLING = re.compile(
    rf"(annotation|annotated|labell?ing|labell?ed) (at|on|date|time|duration|confidence|{_SECONDS}).*"
    rf"|({_PERSON}|worker) (trust|confidence|reliability|reputation|{_SECONDS}).*"
    rf"|work time in ({_SECONDS})"
)
"""The act of labelling, in any table."""
LABELLING_IF_REPORTED = re.compile(
    rf"({_PERSON_OR_JOB}) .+|trust( score| level)?|(lifetime )?approval rate"
    rf"|(({_SECONDS}|time) (taken|spent)|(work|response|elapsed) (time|{_SECONDS}))( .*)?|{_SECONDS}"
)
"""The reporter or the act of labelling, in a table that is known to have reporters."""

LABEL = re.compile(r"(.* )?(labels?|class|target|y)")
VERDICT = re.compile(r"(.* )?(labels?|gold|truth|majority|consensus)( vote| standard)?")
"""What a table with a column per annotator may have made of their labels."""

DATE = re.compile(
    r"(.* )?(date|datum|fecha|dob|day|time|timestamp|when|signup)( .*)?|.* (at|on)"
    r"|created|updated|modified|joined|opened|closed|started|ended|labell?ed|reported|submitted"
)
DATE_OF_THE_LABEL = re.compile(r".*(label|annotat|report|review|flag|rated).*")
DATE_OF_THE_SUBJECT = re.compile(r".*(birth|\bdob\b|\bborn\b|expir).*")


def words(name: Hashable) -> str:
    """The name in lower case with single spaces: `customerID` and `Customer_id` are "customer id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower()


def is_named(name: Hashable, pattern: re.Pattern[str]) -> bool:
    return pattern.fullmatch(words(name)) is not None
