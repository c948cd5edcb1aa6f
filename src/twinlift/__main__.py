"""`python -m twinlift`."""

from twinlift.cli import main

raise SystemExit(main())
