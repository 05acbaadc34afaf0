"""The members' predictions on labelled rows, and a selection of the members."""
