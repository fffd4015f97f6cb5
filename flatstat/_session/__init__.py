"""From inputs to answers: finds recordings, shares them among workers, and merges what comes back."""
