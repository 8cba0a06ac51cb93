"""The code that runs inside the environment under test, one task to a process.

It is copied there, so it imports nothing from relbot and works in Python 3.9. It only measures:
relbot.verify.runner judges.
"""
