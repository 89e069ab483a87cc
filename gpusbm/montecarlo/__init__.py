"""From labels to error counts, and from many trials' counts to an estimate."""
