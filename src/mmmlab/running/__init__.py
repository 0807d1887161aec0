"""Run and sweep notebooks. No lesson needs to look in here."""
