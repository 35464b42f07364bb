from hcnlib.commands.cli import main

raise SystemExit(main())
