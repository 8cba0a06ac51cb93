from relbot.cli import start

raise SystemExit(start())
