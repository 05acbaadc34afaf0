"""How an ensemble's members differ, and what that gains or costs."""
