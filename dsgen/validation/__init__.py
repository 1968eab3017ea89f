"""The rules of `dsgen validate`, one file a topic, and the manuals of `dsgen explain`."""
