"""Lists this release's variables and reroutes: `python -m relbot_settings`"""

import os

from . import SITE_PACKAGES, SWITCH, holds_another_torch, release, reroutes, siblings


def main() -> None:
    print(f"The settings of {release.NAME}")
    if holds_another_torch(SITE_PACKAGES):
        print("None of them is in force, because another torch has replaced this release's.")
        return
    print("\nVariables:" if release.VARIABLES else "\nIt sets no variables.")
    for name, value in release.VARIABLES.items():
        own = os.environ.get(name, value)
        print(f"  {name}={value}" if own == value else f"  {name}={own} (yours, in place of {value})")
    print("\nReroutes:" if release.REROUTES else "\nIt reroutes no operator.")
    in_force = reroutes.in_force()
    for reroute in reroutes.of_release():
        state = "" if reroute in in_force else " (switched off)"
        print(f"  {reroute.description}{state}")
        if others := sorted(siblings.covered(reroute.operator, reroute.remedy) - {reroute.operator}):
            print(f"    Also covers {', '.join(others)}.")
        print(f"    {reroute.reason}")
    if release.REROUTES:
        print(f"\n{SWITCH}=NAME,NAME or {SWITCH}=all switches them off. Results may then be wrong.")


if __name__ == "__main__":
    main()
