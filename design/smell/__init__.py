"""What a formula smells of: from its amounts to the headspace, each part's strength, and a panel's words."""
