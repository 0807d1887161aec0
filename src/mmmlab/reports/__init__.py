"""Every sentence, table and figure of the analyst's notebooks."""
