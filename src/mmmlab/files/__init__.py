"""Read the files that people really have. No lesson needs to look in here."""
