from hcnlib.cli import main

raise SystemExit(main())
