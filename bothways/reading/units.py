"""The unit in which dates enter a model."""

from datetime import datetime, timedelta

DATE_UNIT = "days since 1970-01-01"


def date_label(days: float) -> str:
    moment = datetime(1970, 1, 1) + timedelta(seconds=round(days * 86_400))
    return moment.isoformat(" ").removesuffix(" 00:00:00")
