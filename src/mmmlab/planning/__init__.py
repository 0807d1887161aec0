"""Plan a budget by period and channel under a fitted model."""
