"""What the fields mean, for the schemas. A field that is not here goes without a description."""

_TIME = "RFC 3339 (UTC if it has no offset), Unix seconds, or milliseconds above 1e11"
_EVENT_TIME = f"When it happened: {_TIME}. Without it, the Kafka record's timestamp counts."
_LATEST = "The latest time among the question's events."

# By field, or by struct and field where the same name means different things.
MEANINGS = {
    "ts": _EVENT_TIME,
    "Resolve.ts": f"When the outcome became known, which may be in the past: {_TIME}.",
    "Aggregate.ts": _LATEST,
    "Alert.ts": _LATEST,
    "Question.closes_at": f"Forecasts stamped later are refused: {_TIME}.",
    "Question.outcomes": "The first declaration fixes their order; later ones may only append.",
    "Question.reveal_at": f"Until then its numbers are withheld, and no alert opens: {_TIME}.",
    "Forecast.expires_at": f"It is withdrawn then, unless replaced: {_TIME}.",
    "Tick.question_id": "Without one, the tick is for every question.",
    "closed": "Whether `closes_at` has passed. Only while the status is open.",
    "embargoed": "Whether `reveal_at` has yet to pass.",
    "ordered": "Whether the outcomes lie on a scale.",
    "probabilities": "In the outcomes' order, or by name. They must sum to within 0.05 of 1.",
    "Forecast.probability": "Of the outcome called yes, true or 1, on a question that has two.",
    "choice": "One outcome, which gets probability 1.",
    "ranking": "Every outcome, best first.",
    "weight": "How much this forecast counts. The default is 1.",
    "group": "A label that the settings can give a weight to.",
    "version": "Rises with each event that changes the question.",
    "forecasters": "How many standing forecasts count.",
    "average": "The weighted mean of the standing forecasts, in the outcomes' order.",
    "vote": "Each outcome's share when everyone backs their favourite. Not a probability.",
    "borda": "Each outcome's share by the forecasters' rankings.",
    "consensus": "The best forecast: the average, corrected by what earlier resolutions taught.",
    "spread": "The weighted standard deviation of what the forecasts give each outcome.",
    "disagree": "Whether the average and the vote favour different outcomes.",
    "distance": "From the vote to the convex hull of the forecasts. Not a measure of confidence.",
    "low": "The least that any forecaster gives each outcome.",
    "high": "The most that any forecaster gives each outcome.",
    "lead": "The vote's share for the outcome, less the most that any forecaster gives it.",
    "settings": "A fingerprint of the settings that shaped this aggregate.",
    "withheld": "Whether its numbers are hidden: the crowd is too small, or under embargo.",
    "Aggregate.alert_id": "The question's open escape, if it has one.",
    "Aggregate.outcome": "What happened, once resolved.",
    "Aggregate.day": "Only in a daily replay: the UTC day that ended like this.",
    "Alert.alert_id": "The same on an alert's opening and its closing, and never used again.",
    "Alert.outcome": "The outcome that the crowd had turned to when the alert opened.",
    "Alert.probability": "That its outcome happens, by the consensus.",
    "Alert.level": "Routine where its kind is common here, or adds little to the average.",
    "Alert.track_record": "How earlier alerts of its kind turned out, one a question.",
    "TrackRecord.resolved": "How many have had their question resolved.",
    "TrackRecord.right": "How many of those named the outcome that happened.",
    "TrackRecord.expected": "The mean probability that the average had given their outcomes.",
    "Alert.kind": "The vote's escape, the newest forecasts' shift, or the average's move.",
    "Alert.from": "Of a move: what the average gave its outcome before.",
    "Alert.since": "Of a move: when that was.",
    "Alert.reason": "Why it closed.",
    "Alert.right": "Whether its outcome happened, if a resolution closed it.",
}


def meaning(struct: str, field: str) -> str | None:
    if struct in ("Scores", "PoolScores"):  # whose fields are named for the pools that they score
        return None
    return MEANINGS.get(f"{struct}.{field}", MEANINGS.get(field))
